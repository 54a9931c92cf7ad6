BEGIN TRANSACTION;
CREATE TABLE activity (
        harness TEXT NOT NULL, minute INTEGER NOT NULL, requests INTEGER NOT NULL, calls INTEGER NOT NULL,
        PRIMARY KEY (harness, minute)) WITHOUT ROWID;
INSERT INTO "activity" VALUES('claude',29969620,14,14);
CREATE TABLE calls (
        session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE, call_index INTEGER NOT NULL, at REAL NOT NULL,
        id TEXT NOT NULL, agent TEXT NOT NULL, tool TEXT NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL,
        status TEXT, error TEXT NOT NULL DEFAULT '', PRIMARY KEY (session, call_index)) WITHOUT ROWID;
INSERT INTO "calls" VALUES(2,0,1.79817722927754116051e+09,'id-0','','Bash','shell','cat notes.txt','ok','');
INSERT INTO "calls" VALUES(2,1,1.79817722928726291659e+09,'id-1','','Bash','shell','cat notes.txt','ok','');
INSERT INTO "calls" VALUES(2,2,1.79817722929343366627e+09,'id-2','','Bash','shell','cat notes.txt','ok','');
INSERT INTO "calls" VALUES(2,3,1.79817722929987692829e+09,'id-3','','Bash','shell','cat notes.txt','refused','');
INSERT INTO "calls" VALUES(2,4,1.7981772293040847779e+09,'id-4','','Bash','shell','git reset --hard','ok','');
CREATE TABLE hook_states (session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE, state TEXT NOT NULL);
INSERT INTO "hook_states" VALUES(2,'{"version":1,"notes":{"asked":["id-0","id-1","id-2","id-3","id-4"],"counted":true},"advice":[],"warned":[],"settings":{},"scope":"user","stopped":null,"defied":0,"prepaid":0,"judge":{"version":1,"calls":5,"task":"Do the task.","agents":{"":{"history":{"attempts":[[0,"id-0","Bash","cat notes.txt","read",3719455234066858,1996365418530400,678695883768760,[],1798177229.2775412,0.0,true,true,false,false,false,false,4275423028708104,3123565950665480,0,false,false,true],[1,"id-1","Bash","cat notes.txt","read",3719455234066858,1996365418530400,678695883768760,[],1798177229.287263,0.0,false,false,false,false,false,false,4275423028708104,3123565950665480,0,false,false,false],[2,"id-2","Bash","cat notes.txt","read",3719455234066858,1996365418530400,678695883768760,[],1798177229.2934337,0.0,false,false,false,false,false,false,4275423028708104,3123565950665480,0,false,false,false],[3,"id-3","Bash","cat notes.txt","read",3719455234066858,1996365418530400,678695883768760,["cat","notes","txt"],1798177229.299877,0.0,false,false,false,false,false,true,null,null,0,false,false,false],[4,"id-4","Bash","git reset --hard","edit",630190209894971,3468770544256677,0,[],1798177229.3040848,0.0,true,true,false,false,false,false,-1,-1,0,false,true,true]],"tally":{"stalled":0,"refusals":0,"busy_polls":0,"waited":0.0,"last_poll":null,"exploring":0,"minute_began":1798177229.2775412,"calls_this_minute":5,"disturbed_at":-1},"steered":{"repeat":3},"count":5,"advanced":true,"terms":"QqENengAAAACMphsBAAAAAEVfNxwAAAAAqgn8J9M2DQB8YY5RAAAAAE2/nVAAAAAA0h8VwQAAAAA7CpqXJz0CAA==","lines":"INN2NsUfd3Hk=","compacted":"I","watched":"I"},"narration":{"tail":"","step_length":0,"steps_without_call":1,"thought":0,"shown":0},"context":{"warned":false,"idle_compactions":0}}},"family":{"depths":{},"asked":{},"calls":0,"starts":0,"shortage":"","retries":[]},"evidence":{"checks":{},"changes":1,"changed_files":true,"open":{"id-3":["cat notes.txt","read",true,{},0,false,false]},"tried":{"edit":1,"command":4},"thwarted":{"edit":0,"command":0},"has_read":false,"sandbox_error":"","own_refusal":"","watching":false,"suspect":"id-4","stashed":false,"own_files":"Q","states":{}},"gate":{"claims":[],"demanded":[],"corrections":0},"findings":[["repeat","loop","medium","`cat notes.txt` has run 2 times with the same result and no change between, and has now been asked for 3 times.","You already have this output. Use it, or look somewhere else."],["repeat","loop","high","`cat notes.txt` has run 3 times with the same result and no change between, and has now been asked for 4 times.","You already have this output. Use it, or look somewhere else."]],"resolved":{},"workspace":null,"workspaces":"Q","last_run":4,"refused":["id-3"],"warden":{"switch":{"mode":"free","locked":false,"changes":[],"failures":0,"detours":0,"returns_to":""},"credentials_at":null,"skills":[],"wanted":[],"steered":{},"barred_by":""},"coach":{"tools":{},"said":{},"untested":0,"single_reads":0,"shell_uses":0,"test_edits":0,"code_edits":0,"shell_kind":"","test_file":"","met_tests":false,"calls_in_step":0}},"mode":["free",false,0.0]}');
CREATE TABLE interventions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
        at REAL NOT NULL, action TEXT NOT NULL, detector TEXT NOT NULL, call_index INTEGER, tool TEXT, subject TEXT,
        message TEXT NOT NULL, enforced INTEGER NOT NULL, delivered INTEGER NOT NULL, verdict TEXT);
INSERT INTO "interventions" VALUES(1,1,1.79817722909311747555e+09,'steer','repeat',3,'Bash','cat status.txt','Note from guard: `cat status.txt` has run 2 times with the same result and no change between, and has now been asked for 3 times. You already have this output. Use it, or look somewhere else.',1,1,NULL);
INSERT INTO "interventions" VALUES(2,1,1.79817722909311747555e+09,'block','repeat',4,'Bash','cat status.txt','Blocked by guard: `cat status.txt` has run 3 times with the same result and no change between, and has now been asked for 4 times. You already have this output. Use it, or look somewhere else.',1,1,NULL);
INSERT INTO "interventions" VALUES(3,1,1.79817722909311747555e+09,'block','repeat',5,'Bash','cat status.txt','Blocked by guard: `cat status.txt` has run 3 times with the same result and no change between, and has now been asked for 5 times. You already have this output. Use it, or look somewhere else.',1,1,NULL);
INSERT INTO "interventions" VALUES(4,1,1.79817722909311747555e+09,'block','repeat',6,'Bash','cat status.txt','Blocked by guard: `cat status.txt` has run 3 times with the same result and no change between, and has now been asked for 6 times. You already have this output. Use it, or look somewhere else.',1,1,NULL);
INSERT INTO "interventions" VALUES(5,1,1.79817722909311747555e+09,'block','repeat',7,'Bash','cat status.txt','Blocked by guard: `cat status.txt` has run 3 times with the same result and no change between, and has now been asked for 7 times. You already have this output. Use it, or look somewhere else. The next refusal ends the run.',1,1,NULL);
INSERT INTO "interventions" VALUES(6,1,1.79817722909311747555e+09,'stop','repeat',8,'Bash','cat status.txt','Stopped by guard: `cat status.txt` has run 3 times with the same result and no change between, and has now been asked for 8 times. 5 refusals did not change its course.',1,1,NULL);
INSERT INTO "interventions" VALUES(7,2,1.79817722929343366627e+09,'steer','repeat',2,'Bash','cat notes.txt','Note from guard: `cat notes.txt` has run 2 times with the same result and no change between, and has now been asked for 3 times. You already have this output. Use it, or look somewhere else.',1,1,'tp');
INSERT INTO "interventions" VALUES(8,2,1.79817722929987692829e+09,'block','repeat',3,'Bash','cat notes.txt','Blocked by guard: `cat notes.txt` has run 3 times with the same result and no change between, and has now been asked for 4 times. You already have this output. Use it, or look somewhere else.',1,1,NULL);
CREATE TABLE meta (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;
INSERT INTO "meta" VALUES('pruned',1.79817722882663440708e+09);
INSERT INTO "meta" VALUES('salt',X'7146690E39696F625315244F5FE167F1');
CREATE TABLE quotas (
        harness TEXT NOT NULL, minutes INTEGER NOT NULL, at REAL NOT NULL, used REAL NOT NULL, resets_at REAL,
        plan_limit INTEGER, requests_since INTEGER NOT NULL, PRIMARY KEY (harness, minutes)) WITHOUT ROWID;
CREATE TABLE sessions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, harness TEXT NOT NULL, name TEXT NOT NULL,
        workspace TEXT NOT NULL, started_at REAL NOT NULL, updated_at REAL NOT NULL, task TEXT NOT NULL DEFAULT '',
        calls INTEGER NOT NULL DEFAULT 0, requests INTEGER NOT NULL DEFAULT 0, ending TEXT,
        UNIQUE (name, harness, source));
INSERT INTO "sessions" VALUES(1,'run','claude','20261225-054028-675f3b','/workspace',1.79817722882663440708e+09,1.79817722909311747555e+09,'Wait until it is ready.',9,9,'loop');
INSERT INTO "sessions" VALUES(2,'hook','claude','session-1','/workspace',1.79817722927045249938e+09,1.79817722930882954593e+09,'Do the task.',5,5,NULL);
CREATE INDEX interventions_by_session ON interventions (session);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('sessions',2);
INSERT INTO "sqlite_sequence" VALUES('interventions',8);
COMMIT;
PRAGMA user_version = 1;
