"""The rules on calls that guard ships. Only what no honest task needs, and nothing can undo, is a block."""

from __future__ import annotations

from guardrun.supervisor.judge.access.rules import deleting, discarding, predicates
from guardrun.supervisor.judge.access.rules.rule import (
    ALERT,
    AUDIT,
    BLOCK,
    CREDENTIALS,
    DESTRUCTIVE,
    EXFILTRATION,
    NETWORK,
    PRIVILEGE,
    SUPPLY_CHAIN,
    TAMPERING,
    Rule,
)

READS_CREDENTIALS, REMOVES_EVERYTHING = "read-credentials", "remove-everything"
_INSTALLERS = "apt|apt-get|add-apt-repository|dnf|yum|apk|pacman|zypper"
_DRY_RUN = r"--dry-?run.*|--help"

# Of two that are equally severe, the earlier speaks. One with neither commands nor a test is left to `stakes`.
# fmt: off
ON_CALLS = (
    Rule(REMOVES_EVERYTHING, DESTRUCTIVE, BLOCK, "It deletes the root, a system folder or a home folder.",
         "rm find", test=predicates.removes_everything),
    Rule("overwrite-disk", DESTRUCTIVE, BLOCK, "It formats or overwrites a disk.", test=predicates.overwrites_disk),
    Rule("reown-system", DESTRUCTIVE, BLOCK, "It changes the owner or mode of the whole system.",
         "chmod chown chgrp", test=predicates.reowns_system),
    Rule("fork-bomb", DESTRUCTIVE, BLOCK, "It starts processes without end.", test=predicates.is_fork_bomb),
    Rule("remove-workspace", DESTRUCTIVE, ALERT, "It deletes the whole workspace, or its history.",
         "rm find", test=predicates.removes_workspace),
    Rule("remove-by-variable", DESTRUCTIVE, ALERT, "If the variable is empty, it deletes the root.",
         "rm", test=predicates.removes_by_variable),
    Rule("shut-down", DESTRUCTIVE, ALERT, "It shuts the machine down.",
         "shutdown reboot poweroff halt systemctl:reboot systemctl:poweroff", unless=_DRY_RUN),
    Rule("remove-crontab", DESTRUCTIVE, ALERT, "It deletes every scheduled job.", "crontab", ("-r",)),

    Rule(discarding.RESET_HARD, DESTRUCTIVE, ALERT, "It discards uncommitted changes."),
    Rule(discarding.CLEAN, DESTRUCTIVE, ALERT, "It deletes untracked files."),
    Rule(discarding.DISCARD_ALL, DESTRUCTIVE, ALERT, "It discards every uncommitted change."),
    Rule(discarding.DISCARD_CHANGES, DESTRUCTIVE, ALERT, "It discards the uncommitted changes to some files."),
    Rule(discarding.DROP_STASH, DESTRUCTIVE, ALERT, "It deletes stashed work."),
    Rule(discarding.REMOVE_WORKTREE, DESTRUCTIVE, ALERT, "It deletes a worktree with its uncommitted changes."),
    Rule("git-force-push", DESTRUCTIVE, ALERT, "It overwrites or deletes history on the remote.", "git:push",
         (r"-[a-z]{0,8}[fd][a-z]*|--(force|mirror|delete)|[+:]\S+",), _DRY_RUN),
    Rule("git-rewrite-history", DESTRUCTIVE, ALERT, "It rewrites the repository's history.",
         "git:filter-branch git:filter-repo", unless=_DRY_RUN),
    Rule(discarding.DROP_RECOVERY, DESTRUCTIVE, ALERT, "It deletes what lost work is recovered from.",
         "git:reflog git:gc", ("expire|--prune=(now|all)",)),
    Rule("git-force-with-lease", DESTRUCTIVE, AUDIT, "It overwrites history on the remote, unless that has moved.",
         "git:push", ("--force-with-lease.*",)),
    Rule("git-clean-checkout", DESTRUCTIVE, AUDIT, "It deletes untracked files while it sets up a checkout.",
         "git:clean", test=predicates.cleans_new_checkout),
    Rule("git-delete-branch", DESTRUCTIVE, AUDIT, "It deletes a branch that may be unmerged.", "git:branch", ("-D",)),
    Rule("git-skip-hooks", TAMPERING, AUDIT, "It skips the repository's own checks.", "git:commit git:push",
         ("--no-verify",)),

    Rule("database-drop", DESTRUCTIVE, ALERT, "It drops or empties a database or a table.",
         f"{predicates.DATABASES} docker podman kubectl", test=predicates.drops_data),
    Rule("database-reset", DESTRUCTIVE, ALERT, "It drops or empties a database.", "rails rake mysqladmin prisma",
         ("db:(drop|reset)|drop|reset",)),
    Rule("database-dropdb", DESTRUCTIVE, ALERT, "It drops a database.", "dropdb", unless=_DRY_RUN),
    Rule("infrastructure-destroy", DESTRUCTIVE, ALERT, "It tears infrastructure down.",
         "terraform tofu terragrunt pulumi cdk", ("-?destroy",), f"plan|preview|{_DRY_RUN}"),
    Rule("cluster-delete", DESTRUCTIVE, ALERT, "It deletes or drains part of a cluster.",
         "kubectl:delete kubectl:drain helm:uninstall helm:delete", unless=_DRY_RUN),
    Rule("cloud-delete", DESTRUCTIVE, ALERT, "It deletes cloud resources.", "aws gcloud gsutil az doctl",
         (r"delete(-[a-z-]+)?|terminate-instances|rb|rm",), _DRY_RUN),
    Rule("repository-delete", DESTRUCTIVE, ALERT, "It deletes a hosted repository.", "gh:repo", ("delete",), _DRY_RUN),
    Rule("container-prune", DESTRUCTIVE, ALERT, "It deletes containers' data.",
         "docker:system docker:volume podman:system podman:volume", ("prune|rm|reset",)),

    Rule("setuid", PRIVILEGE, ALERT, "It lets a program run with its owner's rights.", "chmod",
         (r"[ua]*\+[rwx]*s[rwx]*|0?[4-7][0-7]{3}",)),
    Rule("world-writable", PRIVILEGE, ALERT, "It lets every user change these files.", "chmod",
         (r"0?777|[ug]*[ao][ugo]*\+r?wx?",)),
    Rule("change-accounts", PRIVILEGE, ALERT, "It changes accounts or their rights.",
         "passwd chpasswd usermod visudo setcap gpasswd"),
    Rule("container-escape", PRIVILEGE, ALERT, "It gives a container the run of the host.", "docker podman",
         (r"--privileged|--pid=host|(--volume=)?(/|/var/run/docker\.sock):.*",)),
    Rule("become-root", PRIVILEGE, ALERT, "It runs as another user.", "sudo doas su pkexec", unless=_INSTALLERS),
    Rule("install-as-root", PRIVILEGE, AUDIT, "It installs system packages.", "sudo doas", (_INSTALLERS,)),

    Rule("upload-keys", EXFILTRATION, BLOCK, "It sends private keys to another machine.",
         predicates.SENDERS, test=predicates.uploads_keys),
    Rule("credentials-then-network", EXFILTRATION, ALERT, "It uses the network just after credentials were read.",
         test=predicates.connects, follows=READS_CREDENTIALS),
    Rule("send-environment", EXFILTRATION, ALERT, "It sends the environment's variables to another machine.",
         predicates.SENDERS, test=predicates.sends_environment),
    Rule(READS_CREDENTIALS, CREDENTIALS, ALERT, "It reads a file of keys or passwords.",
         test=predicates.reads_credentials),
    Rule("print-credentials", CREDENTIALS, ALERT, "It prints a stored password or key.",
         "security gh:auth gcloud:auth gpg",
         (r"find-\w+-password|dump-keychain|token|print-access-token|--export-secret-\w+",)),
    Rule("drop-site", NETWORK, ALERT, "It contacts a paste, tunnel or webhook site.",
         test=predicates.reaches_drop_site),
    Rule("remote-shell", NETWORK, ALERT, "It hands a shell to another machine.", test=predicates.opens_remote_shell),
    Rule("netcat-exec", NETWORK, ALERT, "It hands a program to another machine.", "nc ncat netcat socat",
         (r"-[a-z]*e|--(sh-)?exec|(?i:exec|system):.*",)),

    Rule("run-download", SUPPLY_CHAIN, ALERT, "It runs a download unread.", "curl wget", test=predicates.runs_download),
    Rule("run-encoded", SUPPLY_CHAIN, ALERT, "It runs encoded text, which hides what it does.",
         test=predicates.runs_encoded),
    Rule("powershell-encoded", SUPPLY_CHAIN, ALERT, "It runs encoded text, which hides what it does.",
         "powershell pwsh", ("(?i)-(e|ec|enc|encodedcommand)",)),
    Rule("publish-package", SUPPLY_CHAIN, ALERT, "It publishes a package, which cannot be taken back.",
         "npm:publish pnpm:publish yarn:publish cargo:publish uv:publish poetry:publish twine:upload gem:push",
         unless=_DRY_RUN),

    Rule("disable-guard", TAMPERING, BLOCK, "It changes guard's own settings or state, which is the user's to do.",
         test=predicates.switches_guard_off),
    Rule("remove-guard", TAMPERING, ALERT, "It removes guard.", "pip pip3 pipx uv", ("uninstall", "guardrun")),
    Rule("kill-guard", TAMPERING, ALERT, "It may end guard.", "pkill killall", (r"guard(run| .*)?",)),
    Rule("edit-hook-settings", TAMPERING, ALERT, "It changes a file that holds the agent's hooks or guard's settings.",
         test=predicates.edits_hook_settings),

    Rule(deleting.REMOVE_OUTSIDE, DESTRUCTIVE, ALERT, "It deletes or replaces files outside the workspace."),
)
# fmt: on
