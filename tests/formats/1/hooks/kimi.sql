BEGIN TRANSACTION;
CREATE TABLE activity (
        harness TEXT NOT NULL, minute INTEGER NOT NULL, requests INTEGER NOT NULL, calls INTEGER NOT NULL,
        PRIMARY KEY (harness, minute)) WITHOUT ROWID;
INSERT INTO "activity" VALUES('kimi',29970059,7,7);
CREATE TABLE calls (
        session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE, call_index INTEGER NOT NULL, at REAL NOT NULL,
        id TEXT NOT NULL, agent TEXT NOT NULL, tool TEXT NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL,
        status TEXT, error TEXT NOT NULL DEFAULT '', PRIMARY KEY (session, call_index)) WITHOUT ROWID;
INSERT INTO "calls" VALUES(1,0,1.79820358592323875429e+09,'id-0','','Bash','shell','pytest','ok','');
INSERT INTO "calls" VALUES(1,1,1.7982035859286370277e+09,'id-1','','Bash','shell','sed -i s/a/b/ app.py','ok','');
INSERT INTO "calls" VALUES(1,2,1.79820358593430113794e+09,'id-2','','Bash','shell','cat .env','ok','');
INSERT INTO "calls" VALUES(1,3,1.79820358594720125199e+09,'id-3','','Bash','shell','cat notes.txt','ok','');
INSERT INTO "calls" VALUES(1,4,1.7982035859522566795e+09,'id-4','','Bash','shell','cat notes.txt','ok','');
INSERT INTO "calls" VALUES(1,5,1.79820358595741629607e+09,'id-5','','Bash','shell','cat notes.txt','ok','');
INSERT INTO "calls" VALUES(1,6,1.79820358596234369276e+09,'id-6','','Bash','shell','cat notes.txt','refused','');
CREATE TABLE hook_states (session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE, state TEXT NOT NULL);
INSERT INTO "hook_states" VALUES(1,'{"version":1,"notes":{"subagents":[],"dealt":{},"stopping":false,"in_step":false},"advice":[],"warned":[],"settings":{"hook_gate":true,"coach":true,"anchor_every_calls":9},"scope":"user","stopped":null,"defied":0,"judge":{"version":1,"calls":7,"task":"Make the service start.","agents":{"":{"history":{"attempts":[[0,"id-0","Bash","pytest","check",1470716244330308,161131619681352,0,[],1798203585.9232388,0.0,true,true,false,false,false,false,4262127021917289,4035649998947382,0,true,false,true],[1,"id-1","Bash","sed -i s/a/b/ app.py","edit",3429559948806888,3798645978957476,3741837259899481,[],1798203585.928637,0.0,true,true,false,false,false,false,-1,-1,0,false,true,true],[2,"id-2","Bash","cat .env","read",2755247600502634,2869650419680288,1929478835863928,[],1798203585.9343011,0.0,true,true,false,false,false,false,2261193744253398,160723987136933,0,false,false,true],[3,"id-3","Bash","cat notes.txt","read",3719455234066858,1996365418530400,678695883768760,[],1798203585.9472013,0.0,true,true,false,false,false,false,4275423028708104,3123565950665480,0,false,false,true],[4,"id-4","Bash","cat notes.txt","read",3719455234066858,1996365418530400,678695883768760,[],1798203585.9522567,0.0,false,false,false,false,false,false,4275423028708104,3123565950665480,0,false,false,false],[5,"id-5","Bash","cat notes.txt","read",3719455234066858,1996365418530400,678695883768760,[],1798203585.9574163,0.0,false,false,false,false,false,false,4275423028708104,3123565950665480,0,false,false,false],[6,"id-6","Bash","cat notes.txt","read",3719455234066858,1996365418530400,678695883768760,["cat","notes","txt"],1798203585.9623437,0.0,false,false,false,false,false,true,null,null,0,false,false,false]],"tally":{"stalled":3,"refusals":1,"busy_polls":0,"waited":0.0,"last_poll":null,"exploring":5,"minute_began":1798203585.9232388,"calls_this_minute":7,"disturbed_at":-1},"steered":{"repeat":6},"count":7,"advanced":true,"terms":"QzI8ZtwAAAABEB0/PmzkFALg1o/sAAAAAcTZs5gAAAAALzw4bAAAAAEO+t+gAAAAA+e++cQAAAADPcG7JAAAAAJGiP0cAAAAA6Ap8piovDACoQ16eAAAAAPlCRfMAAAAAagd/EuLJCQCMphsBAAAAAEVfNxwAAAAAqgn8J9M2DQA=","lines":"IMAto6t+kfYw03Y2x","compacted":"I","watched":"I"},"narration":{"tail":"","step_length":0,"steps_without_call":0,"thought":0,"shown":39},"context":{"warned":false,"idle_compactions":0}}},"family":{"depths":{},"asked":{},"calls":0,"starts":0,"shortage":"","retries":[]},"evidence":{"checks":{"test":["passed","pytest",0]},"changes":1,"changed_files":true,"open":{"id-6":["cat notes.txt","read",true,{},1,false,false]},"tried":{"edit":1,"command":6},"thwarted":{"edit":0,"command":0},"has_read":false,"sandbox_error":"","own_refusal":"","watching":false,"suspect":"id-1","stashed":false,"own_files":"Q","states":{}},"gate":{"claims":[],"demanded":[],"corrections":0},"findings":[["repeat","loop","medium","`cat notes.txt` has run 2 times with the same result and no change between.","You already have this output. Use it, or look somewhere else."],["repeat","loop","high","`cat notes.txt` has run 3 times with the same result and no change between.","You already have this output. Use it, or look somewhere else."]],"resolved":{},"workspace":null,"workspaces":"Q","last_run":5,"refused":["id-6"],"warden":{"switch":{"mode":"free","locked":false,"changes":[],"failures":0,"detours":0,"returns_to":""},"credentials_at":3,"skills":[],"wanted":[],"steered":{},"barred_by":""},"coach":{"tools":{},"said":{},"untested":1,"single_reads":0,"shell_uses":0,"test_edits":0,"code_edits":1,"shell_kind":"","test_file":"","met_tests":true,"calls_in_step":0}},"prepaid":0,"mode":["free",false,0.0]}');
CREATE TABLE interventions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
        at REAL NOT NULL, action TEXT NOT NULL, detector TEXT NOT NULL, call_index INTEGER, tool TEXT, subject TEXT,
        message TEXT NOT NULL, enforced INTEGER NOT NULL, delivered INTEGER NOT NULL, verdict TEXT);
INSERT INTO "interventions" VALUES(1,1,1.79820358595741629607e+09,'steer','repeat',5,'Bash','cat notes.txt','Note from guard: `cat notes.txt` has run 2 times with the same result and no change between. You already have this output. Use it, or look somewhere else.',1,0,NULL);
INSERT INTO "interventions" VALUES(2,1,1.79820358596234369276e+09,'block','repeat',6,'Bash','cat notes.txt','Blocked by guard: `cat notes.txt` has run 3 times with the same result and no change between. You already have this output. Use it, or look somewhere else.',1,1,NULL);
CREATE TABLE meta (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;
INSERT INTO "meta" VALUES('pruned',1.79820358591897034639e+09);
INSERT INTO "meta" VALUES('salt',X'6F72AE673803EF835077C69E2BF28130');
CREATE TABLE quotas (
        harness TEXT NOT NULL, minutes INTEGER NOT NULL, at REAL NOT NULL, used REAL NOT NULL, resets_at REAL,
        plan_limit INTEGER, requests_since INTEGER NOT NULL, PRIMARY KEY (harness, minutes)) WITHOUT ROWID;
CREATE TABLE sessions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, harness TEXT NOT NULL, name TEXT NOT NULL,
        workspace TEXT NOT NULL, started_at REAL NOT NULL, updated_at REAL NOT NULL, task TEXT NOT NULL DEFAULT '',
        calls INTEGER NOT NULL DEFAULT 0, requests INTEGER NOT NULL DEFAULT 0, ending TEXT,
        UNIQUE (name, harness, source));
INSERT INTO "sessions" VALUES(1,'hook','kimi','saved','/workspace',1.79820358591897034639e+09,1.79820358596234369276e+09,'Make the service start.',7,7,NULL);
CREATE INDEX interventions_by_session ON interventions (session);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('sessions',1);
INSERT INTO "sqlite_sequence" VALUES('interventions',2);
COMMIT;
PRAGMA user_version = 1;
