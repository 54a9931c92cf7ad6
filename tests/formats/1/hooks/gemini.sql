BEGIN TRANSACTION;
CREATE TABLE activity (
        harness TEXT NOT NULL, minute INTEGER NOT NULL, requests INTEGER NOT NULL, calls INTEGER NOT NULL,
        PRIMARY KEY (harness, minute)) WITHOUT ROWID;
INSERT INTO "activity" VALUES('gemini',29970059,0,7);
CREATE TABLE calls (
        session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE, call_index INTEGER NOT NULL, at REAL NOT NULL,
        id TEXT NOT NULL, agent TEXT NOT NULL, tool TEXT NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL,
        status TEXT, error TEXT NOT NULL DEFAULT '', PRIMARY KEY (session, call_index)) WITHOUT ROWID;
INSERT INTO "calls" VALUES(1,0,1798203586.02341,'call-1','','run_shell_command','shell','pytest','ok','');
INSERT INTO "calls" VALUES(1,1,1.79820358602848052974e+09,'call-2','','run_shell_command','shell','sed -i s/a/b/ app.py','ok','');
INSERT INTO "calls" VALUES(1,2,1.79820358603369116778e+09,'call-3','','run_shell_command','shell','cat .env','ok','');
INSERT INTO "calls" VALUES(1,3,1.79820358603900623322e+09,'call-4','','run_shell_command','shell','cat notes.txt','ok','');
INSERT INTO "calls" VALUES(1,4,1.79820358604452633852e+09,'call-5','','run_shell_command','shell','cat notes.txt','ok','');
INSERT INTO "calls" VALUES(1,5,1.79820358604938411711e+09,'call-6','','run_shell_command','shell','cat notes.txt','ok','');
INSERT INTO "calls" VALUES(1,6,1.79820358605458426471e+09,'call-7','','run_shell_command','shell','cat notes.txt','refused','');
CREATE TABLE hook_states (session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE, state TEXT NOT NULL);
INSERT INTO "hook_states" VALUES(1,'{"version":1,"notes":{"subagents":[],"dealt":{},"unanswered":{},"calls":7},"advice":[],"warned":[],"settings":{"hook_gate":true,"coach":true,"anchor_every_calls":9},"scope":"user","stopped":null,"defied":0,"judge":{"version":1,"calls":7,"task":"Make the service start.","agents":{"":{"history":{"attempts":[[0,"call-1","run_shell_command","pytest","check",329406780148944,71716109879542,0,[],1798203586.02341,0.0,true,true,false,false,false,false,4262127021917289,4035649998947382,0,true,false,true],[1,"call-2","run_shell_command","sed -i s/a/b/ app.py","edit",3434281767669876,1774122351266642,3741837259899481,[],1798203586.0284805,0.0,true,true,false,false,false,false,-1,-1,0,false,true,true],[2,"call-3","run_shell_command","cat .env","read",1373945948671222,2974418343037134,1929478835863928,[],1798203586.0336912,0.0,true,true,false,false,false,false,2261193744253398,160723987136933,0,false,false,true],[3,"call-4","run_shell_command","cat notes.txt","read",4023032332816182,4143081970207502,678695883768760,[],1798203586.0390062,0.0,true,true,false,false,false,false,4275423028708104,3123565950665480,0,false,false,true],[4,"call-5","run_shell_command","cat notes.txt","read",4023032332816182,4143081970207502,678695883768760,[],1798203586.0445263,0.0,false,false,false,false,false,false,4275423028708104,3123565950665480,0,false,false,false],[5,"call-6","run_shell_command","cat notes.txt","read",4023032332816182,4143081970207502,678695883768760,[],1798203586.049384,0.0,false,false,false,false,false,false,4275423028708104,3123565950665480,0,false,false,false],[6,"call-7","run_shell_command","cat notes.txt","read",4023032332816182,4143081970207502,678695883768760,["cat","notes","txt"],1798203586.0545843,0.0,false,false,false,false,false,true,null,null,0,false,false,false]],"tally":{"stalled":3,"refusals":1,"busy_polls":0,"waited":0.0,"last_poll":null,"exploring":5,"minute_began":1798203586.02341,"calls_this_minute":7,"disturbed_at":-1},"steered":{"repeat":6},"count":7,"advanced":true,"terms":"QzI8ZtwAAAADQDB7+lysBALg1o/sAAAAAcTZs5gAAAAALzw4bAAAAAEO+t+gAAAAA+e++cQAAAADPcG7JAAAAAJGiP0cAAAAAdBDSCHYzDACoQ16eAAAAAPlCRfMAAAAA9gw2uJjhBACMphsBAAAAAEVfNxwAAAAANg8eNe1KDgA=","lines":"IMAto6t+kfYw03Y2x","compacted":"I","watched":"I"},"narration":{"tail":"","step_length":0,"steps_without_call":0,"thought":0,"shown":39},"context":{"warned":false,"idle_compactions":0}}},"family":{"depths":{},"asked":{},"calls":0,"starts":0,"shortage":"","retries":[]},"evidence":{"checks":{"test":["passed","pytest",0]},"changes":1,"changed_files":true,"open":{"call-7":["cat notes.txt","read",true,{},1,false,false]},"tried":{"edit":1,"command":6},"thwarted":{"edit":0,"command":0},"has_read":false,"sandbox_error":"","own_refusal":"","watching":false,"suspect":"call-2","stashed":false,"own_files":"Q","states":{}},"gate":{"claims":[],"demanded":[],"corrections":0},"findings":[["repeat","loop","medium","`cat notes.txt` has run 2 times with the same result and no change between.","You already have this output. Use it, or look somewhere else."],["repeat","loop","high","`cat notes.txt` has run 3 times with the same result and no change between.","You already have this output. Use it, or look somewhere else."]],"resolved":{},"workspace":null,"workspaces":"Q","last_run":5,"refused":["call-7"],"warden":{"switch":{"mode":"free","locked":false,"changes":[],"failures":0,"detours":0,"returns_to":""},"credentials_at":3,"skills":[],"wanted":[],"steered":{},"barred_by":""},"coach":{"tools":{},"said":{},"untested":1,"single_reads":0,"shell_uses":0,"test_edits":0,"code_edits":1,"shell_kind":"","test_file":"","met_tests":true,"calls_in_step":null}},"mode":["free",false,0.0],"prepaid":0}');
CREATE TABLE interventions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
        at REAL NOT NULL, action TEXT NOT NULL, detector TEXT NOT NULL, call_index INTEGER, tool TEXT, subject TEXT,
        message TEXT NOT NULL, enforced INTEGER NOT NULL, delivered INTEGER NOT NULL, verdict TEXT);
INSERT INTO "interventions" VALUES(1,1,1.79820358604938411711e+09,'steer','repeat',5,'run_shell_command','cat notes.txt','Note from guard: `cat notes.txt` has run 2 times with the same result and no change between. You already have this output. Use it, or look somewhere else.',1,1,NULL);
INSERT INTO "interventions" VALUES(2,1,1.79820358605458426471e+09,'block','repeat',6,'run_shell_command','cat notes.txt','Blocked by guard: `cat notes.txt` has run 3 times with the same result and no change between. You already have this output. Use it, or look somewhere else.',1,1,NULL);
CREATE TABLE meta (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;
INSERT INTO "meta" VALUES('pruned',1.79820358602063655852e+09);
INSERT INTO "meta" VALUES('salt',X'61816F704E0A2E10A01113E26BA6EB79');
CREATE TABLE quotas (
        harness TEXT NOT NULL, minutes INTEGER NOT NULL, at REAL NOT NULL, used REAL NOT NULL, resets_at REAL,
        plan_limit INTEGER, requests_since INTEGER NOT NULL, PRIMARY KEY (harness, minutes)) WITHOUT ROWID;
CREATE TABLE sessions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, harness TEXT NOT NULL, name TEXT NOT NULL,
        workspace TEXT NOT NULL, started_at REAL NOT NULL, updated_at REAL NOT NULL, task TEXT NOT NULL DEFAULT '',
        calls INTEGER NOT NULL DEFAULT 0, requests INTEGER NOT NULL DEFAULT 0, ending TEXT,
        UNIQUE (name, harness, source));
INSERT INTO "sessions" VALUES(1,'hook','gemini','saved','/workspace',1.79820358602063655852e+09,1.79820358605458426471e+09,'Make the service start.',7,0,NULL);
CREATE INDEX interventions_by_session ON interventions (session);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('sessions',1);
INSERT INTO "sqlite_sequence" VALUES('interventions',2);
COMMIT;
PRAGMA user_version = 1;
