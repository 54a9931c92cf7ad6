"""What a policy says of each path is what the kernel does, for generated policies."""

import itertools
import random
from pathlib import Path

import pytest
import trio

from guardrun.supervisor.live.confinement import levels
from guardrun.supervisor.live.confinement.levels import Level
from guardrun.supervisor.live.confinement.policy import Access, Ground, Policy
from guardrun.supervisor.live.process.processes import kept
from tests.support.machines import on_every_level

FOLDERS = ["/".join(names) for depth in (1, 2, 3) for names in itertools.product(("a", "a b"), repeat=depth)]
FILES = [f"{folder}/file" for folder in FOLDERS]
TRIAL = 'exec 2>/dev/null; for file; do read -r line < "$file" && echo "$file"; echo changed >> "$file"; done'


@on_every_level
@pytest.mark.parametrize("seed", range(4))
def test_each_file_gets_the_access_of_its_nearest_rule(tmp_path, machine, seed):
    machine.via()
    trio.run(try_policies, tmp_path.resolve(), Level(machine.level), random.Random(seed))


async def try_policies(root, level, chance):
    files = [str(root / name) for name in FILES]
    async with kept() as processes:
        for _ in range(25):
            for file in map(Path, files):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text("original\n")
            grounds = [Ground.GRANTED, Ground.GRANTED, Ground.GUARDS_OWN, Ground.HIDDEN]
            rules = {str(root / name): chance.choice(grounds) for name in chance.sample([*FOLDERS, *FILES, "gone"], 8)}
            policy = Policy(rules)
            processes.enclose(lambda argv, _, policy=policy: levels.enclosed(argv, policy, level))
            done = await processes.capture(["/bin/sh", "-c", TRIAL, "sh", *files], {}, Path("/"), limit=2**16)

            assert done.output.decode().splitlines() == [f for f in files if policy.access_to(f) >= Access.READ], rules
            changed = [file for file in files if "changed" in Path(file).read_text()]
            assert changed == [file for file in files if policy.access_to(file) is Access.WRITE], rules


def test_a_folder_that_cannot_be_listed_still_leads_to_the_workspace():
    policy = Policy({"/unlisted/me/.ssh": Ground.CREDENTIALS, "/unlisted/me/project": Ground.GRANTED})
    assert "/unlisted/me/project" in set(policy.whole_trees(Access.READ))
