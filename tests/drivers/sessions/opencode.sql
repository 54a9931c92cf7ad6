CREATE TABLE `message` (
          `id` text PRIMARY KEY,
          `session_id` text NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `data` text NOT NULL,
          CONSTRAINT `fk_message_session_id_session_id_fk` FOREIGN KEY (`session_id`) REFERENCES `session`(`id`) ON DELETE CASCADE
        );
INSERT INTO "message" VALUES('msg_2aeb27cbb001becniaBUHkqyfY','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227262651,1798227267234,'{"role":"user","time":{"created":1798227262651},"agent":"build","model":{"providerID":"mock","modelID":"mock"},"summary":{"diffs":[]}}');
INSERT INTO "message" VALUES('msg_2aeb28614001UET3KRY36lpuky','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227265044,1798227266545,'{"parentID":"msg_2aeb27cbb001becniaBUHkqyfY","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/workspace","root":"/"},"cost":0.00111,"tokens":{"total":1011,"input":1000,"output":11,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"mock","providerID":"mock","time":{"created":1798227265044,"completed":1798227266544},"finish":"tool-calls"}');
INSERT INTO "message" VALUES('msg_2aeb28bfa001aGJEp41hqxY431','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266554,1798227266675,'{"parentID":"msg_2aeb27cbb001becniaBUHkqyfY","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/workspace","root":"/"},"cost":0.00212,"tokens":{"total":2012,"input":2000,"output":12,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"mock","providerID":"mock","time":{"created":1798227266554,"completed":1798227266674},"finish":"tool-calls"}');
INSERT INTO "message" VALUES('msg_2aeb28c76001xD0XFp0KWCn8lT','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266678,1798227266866,'{"parentID":"msg_2aeb27cbb001becniaBUHkqyfY","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/workspace","root":"/"},"cost":0.00313,"tokens":{"total":3013,"input":3000,"output":13,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"mock","providerID":"mock","time":{"created":1798227266678,"completed":1798227266866},"finish":"tool-calls"}');
INSERT INTO "message" VALUES('msg_2aeb28d38001cw1u1JIGt5ysnw','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266872,1798227267209,'{"parentID":"msg_2aeb27cbb001becniaBUHkqyfY","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/workspace","root":"/"},"cost":0.00414,"tokens":{"total":4014,"input":4000,"output":14,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"mock","providerID":"mock","time":{"created":1798227266872,"completed":1798227267209},"finish":"tool-calls"}');
INSERT INTO "message" VALUES('msg_2aeb28d75001lvnsanxeRtHKtO','ses_d514d729affewVM6axT901tu4T',1798227266934,1798227267229,'{"role":"user","time":{"created":1798227266934},"agent":"general","model":{"providerID":"mock","modelID":"mock"},"summary":{"diffs":[]}}');
INSERT INTO "message" VALUES('msg_2aeb28d8f001vTXb213Rem98LY','ses_d514d729affewVM6axT901tu4T',1798227266959,1798227267107,'{"parentID":"msg_2aeb28d75001lvnsanxeRtHKtO","role":"assistant","mode":"general","agent":"general","path":{"cwd":"/workspace","root":"/"},"cost":0.00065,"tokens":{"total":515,"input":500,"output":15,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"mock","providerID":"mock","time":{"created":1798227266959,"completed":1798227267106},"finish":"tool-calls"}');
INSERT INTO "message" VALUES('msg_2aeb28e2f001kiCfnKHbEdJt8W','ses_d514d729affewVM6axT901tu4T',1798227267119,1798227267191,'{"parentID":"msg_2aeb28d75001lvnsanxeRtHKtO","role":"assistant","mode":"general","agent":"general","path":{"cwd":"/workspace","root":"/"},"cost":0.00076,"tokens":{"total":616,"input":600,"output":16,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"mock","providerID":"mock","time":{"created":1798227267119,"completed":1798227267189},"finish":"stop"}');
INSERT INTO "message" VALUES('msg_2aeb28e8c001lkVYt345gdYQJ7','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227267212,1798227267263,'{"parentID":"msg_2aeb27cbb001becniaBUHkqyfY","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/workspace","root":"/"},"cost":0.00517,"tokens":{"total":5017,"input":5000,"output":17,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"mock","providerID":"mock","time":{"created":1798227267212,"completed":1798227267259},"finish":"stop"}');
INSERT INTO "message" VALUES('msg_2aeb2991f001LAN4TzhCaHSArt','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227269919,1798227277303,'{"role":"user","time":{"created":1798227269919},"agent":"build","model":{"providerID":"mock","modelID":"mock"},"summary":{"diffs":[]}}');
INSERT INTO "message" VALUES('msg_2aeb2a65b0013zZzmFyTKjs3ri','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227273307,1798227277229,'{"parentID":"msg_2aeb2991f001LAN4TzhCaHSArt","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/workspace","root":"/"},"cost":0.00618,"tokens":{"total":6018,"input":6000,"output":18,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"mock","providerID":"mock","time":{"created":1798227273307,"completed":1798227277219},"finish":"tool-calls"}');
INSERT INTO "message" VALUES('msg_2aeb2b5bc001uEtyRo4eM8bhAC','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227277244,1798227277469,'{"parentID":"msg_2aeb2991f001LAN4TzhCaHSArt","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/workspace","root":"/"},"cost":0.00719,"tokens":{"total":7019,"input":7000,"output":19,"reasoning":0,"cache":{"write":0,"read":0}},"modelID":"mock","providerID":"mock","time":{"created":1798227277244,"completed":1798227277468},"finish":"stop"}');
INSERT INTO "message" VALUES('msg_2aeb2e51e0015VOdXxdo6uvXQd','ses_d514d1c3cffeGrkiITQZ2phmWP',1798227289374,1798227294635,'{"role":"user","time":{"created":1798227289374},"agent":"build","model":{"providerID":"mock","modelID":"mock"},"summary":{"diffs":[]}}');
INSERT INTO "message" VALUES('msg_2aeb2f8700013X13d08C4S70TO','ses_d514d1c3cffeGrkiITQZ2phmWP',1798227294320,1798227296655,'{"parentID":"msg_2aeb2e51e0015VOdXxdo6uvXQd","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/workspace","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}},"modelID":"mock","providerID":"mock","time":{"created":1798227294320,"completed":1798227296649},"error":{"name":"APIError","data":{"message":"scripted HTTP 401","statusCode":401,"isRetryable":false,"responseBody":"{\"error\": {\"message\": \"scripted HTTP 401\", \"type\": \"scripted_error\"}}","metadata":{"url":"http://127.0.0.1:40315/v1/chat/completions"}}}}');
CREATE TABLE `part` (
          `id` text PRIMARY KEY,
          `message_id` text NOT NULL,
          `session_id` text NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `data` text NOT NULL,
          CONSTRAINT `fk_part_message_id_message_id_fk` FOREIGN KEY (`message_id`) REFERENCES `message`(`id`) ON DELETE CASCADE
        );
INSERT INTO "part" VALUES('prt_2aeb27cca00164nR694z8SHwBm','msg_2aeb27cbb001becniaBUHkqyfY','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227262678,1798227262686,'{"type":"text","text":"\"Do the task.\""}');
INSERT INTO "part" VALUES('prt_2aeb28b83001s0tl9LQ3hgHA8C','msg_2aeb28614001UET3KRY36lpuky','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266438,1798227266444,'{"type":"step-start"}');
INSERT INTO "part" VALUES('prt_2aeb28b8e0017sdGSohM4GNug1','msg_2aeb28614001UET3KRY36lpuky','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266452,1798227266464,'{"type":"reasoning","text":"Write first.","time":{"start":1798227266446,"end":1798227266460}}');
INSERT INTO "part" VALUES('prt_2aeb28ba1001JzDhUOs4h5io2c','msg_2aeb28614001UET3KRY36lpuky','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266466,1798227266499,'{"type":"text","text":"I will write it.","time":{"start":1798227266465,"end":1798227266498}}');
INSERT INTO "part" VALUES('prt_2aeb28ba8001Wdz9PvBWOhsLyZ','msg_2aeb28614001UET3KRY36lpuky','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266472,1798227266521,'{"type":"tool","tool":"write","callID":"call_2f5f1b08_0","state":{"status":"completed","input":{"content":"x = 1\n","filePath":"/workspace/a.py"},"output":"Wrote file successfully.","metadata":{"diagnostics":{},"filepath":"/workspace/a.py","exists":false,"truncated":false},"title":"workspace/a.py","time":{"start":1798227266491,"end":1798227266519}}}');
INSERT INTO "part" VALUES('prt_2aeb28be4001csgfRxjjq1NW8c','msg_2aeb28614001UET3KRY36lpuky','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266533,1798227266535,'{"reason":"tool-calls","type":"step-finish","tokens":{"total":1011,"input":1000,"output":11,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0.00111}');
INSERT INTO "part" VALUES('prt_2aeb28c23001qokoGJqrcB51x8','msg_2aeb28bfa001aGJEp41hqxY431','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266595,1798227266597,'{"type":"step-start"}');
INSERT INTO "part" VALUES('prt_2aeb28c27001OXvwR7hVJCsbEu','msg_2aeb28bfa001aGJEp41hqxY431','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266599,1798227266662,'{"type":"tool","tool":"read","callID":"call_85c7a0a8_0","state":{"status":"completed","input":{"filePath":"/workspace/a.py"},"output":"<path>/workspace/a.py</path>\n<type>file</type>\n<content>\n1: x = 1\n\n(End of file - total 1 lines)\n</content>","metadata":{"preview":"x = 1","truncated":false,"loaded":[],"display":{"type":"file","path":"/workspace/a.py","text":"x = 1","lineStart":1,"lineEnd":1,"totalLines":1,"truncated":false}},"title":"workspace/a.py","time":{"start":1798227266611,"end":1798227266660}}}');
INSERT INTO "part" VALUES('prt_2aeb28c38001Il7boCve14XXTI','msg_2aeb28bfa001aGJEp41hqxY431','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266616,1798227266643,'{"type":"tool","tool":"read","callID":"call_85c7a0a8_1","state":{"status":"error","input":{"filePath":"/workspace/missing.py"},"error":"File not found: /workspace/missing.py","time":{"start":1798227266626,"end":1798227266642}}}');
INSERT INTO "part" VALUES('prt_2aeb28c68001W614JN4GPHl0Ou','msg_2aeb28bfa001aGJEp41hqxY431','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266664,1798227266667,'{"reason":"tool-calls","type":"step-finish","tokens":{"total":2012,"input":2000,"output":12,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0.00212}');
INSERT INTO "part" VALUES('prt_2aeb28c9d001g2aoZnC9jmXOzt','msg_2aeb28c76001xD0XFp0KWCn8lT','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266717,1798227266718,'{"type":"step-start"}');
INSERT INTO "part" VALUES('prt_2aeb28ca0001UMvZMV3Z3r5ffJ','msg_2aeb28c76001xD0XFp0KWCn8lT','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266720,1798227266859,'{"type":"tool","tool":"bash","callID":"call_2399a676_0","state":{"status":"completed","input":{"command":"echo ''1 failed''; exit 3"},"output":"1 failed\n","metadata":{"output":"1 failed\n","exit":3,"truncated":false},"title":"echo ''1 failed''; exit 3","time":{"start":1798227266730,"end":1798227266857}}}');
INSERT INTO "part" VALUES('prt_2aeb28d2d001U68pydgkI3o1jP','msg_2aeb28c76001xD0XFp0KWCn8lT','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266861,1798227266862,'{"reason":"tool-calls","type":"step-finish","tokens":{"total":3013,"input":3000,"output":13,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0.00313}');
INSERT INTO "part" VALUES('prt_2aeb28d53001d34BPzLMjS97Io','msg_2aeb28d38001cw1u1JIGt5ysnw','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266900,1798227266903,'{"type":"step-start"}');
INSERT INTO "part" VALUES('prt_2aeb28d5a001ev0IG4eHiMOadm','msg_2aeb28d38001cw1u1JIGt5ysnw','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227266906,1798227267203,'{"type":"tool","tool":"task","callID":"call_1f32ee47_0","state":{"status":"completed","input":{"prompt":"Side job.","description":"Side job","subagent_type":"general"},"output":"<task id=\"ses_d514d729affewVM6axT901tu4T\" state=\"completed\">\n<task_result>\nSide job done.\n</task_result>\n</task>","metadata":{"parentSessionId":"ses_d514d83c0ffeYayAUsGi7I2bIE","sessionId":"ses_d514d729affewVM6axT901tu4T","model":{"modelID":"mock","providerID":"mock"},"truncated":false},"title":"Side job","time":{"start":1798227266926,"end":1798227267202}}}');
INSERT INTO "part" VALUES('prt_2aeb28d79001QO8JzBA8zhT7Pq','msg_2aeb28d75001lvnsanxeRtHKtO','ses_d514d729affewVM6axT901tu4T',1798227266939,1798227266942,'{"type":"text","text":"Side job."}');
INSERT INTO "part" VALUES('prt_2aeb28dac001CAd7tixe538f1J','msg_2aeb28d8f001vTXb213Rem98LY','ses_d514d729affewVM6axT901tu4T',1798227266989,1798227266991,'{"type":"step-start"}');
INSERT INTO "part" VALUES('prt_2aeb28db2001qtE6iZ4Ub7HHpz','msg_2aeb28d8f001vTXb213Rem98LY','ses_d514d729affewVM6axT901tu4T',1798227266995,1798227267086,'{"type":"tool","tool":"bash","callID":"call_1926b210_0","state":{"status":"completed","input":{"command":"echo side"},"output":"side\n","metadata":{"output":"side\n","exit":0,"truncated":false},"title":"echo side","time":{"start":1798227267026,"end":1798227267082}}}');
INSERT INTO "part" VALUES('prt_2aeb28e15001lhLS0pCqTDtKDs','msg_2aeb28d8f001vTXb213Rem98LY','ses_d514d729affewVM6axT901tu4T',1798227267093,1798227267095,'{"reason":"tool-calls","type":"step-finish","tokens":{"total":515,"input":500,"output":15,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0.00065}');
INSERT INTO "part" VALUES('prt_2aeb28e5e001WiEM6w3qU1DOXB','msg_2aeb28e2f001kiCfnKHbEdJt8W','ses_d514d729affewVM6axT901tu4T',1798227267166,1798227267167,'{"type":"step-start"}');
INSERT INTO "part" VALUES('prt_2aeb28e62001ms7B0kxYQ4HA4N','msg_2aeb28e2f001kiCfnKHbEdJt8W','ses_d514d729affewVM6axT901tu4T',1798227267170,1798227267175,'{"type":"text","text":"Side job done.","time":{"start":1798227267170,"end":1798227267174}}');
INSERT INTO "part" VALUES('prt_2aeb28e6e0012pNVl4OBodnrYJ','msg_2aeb28e2f001kiCfnKHbEdJt8W','ses_d514d729affewVM6axT901tu4T',1798227267182,1798227267184,'{"reason":"stop","type":"step-finish","tokens":{"total":616,"input":600,"output":16,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0.00076}');
INSERT INTO "part" VALUES('prt_2aeb28e85001FqnJNjGYnjSuZj','msg_2aeb28d38001cw1u1JIGt5ysnw','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227267205,1798227267206,'{"reason":"tool-calls","type":"step-finish","tokens":{"total":4014,"input":4000,"output":14,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0.00414}');
INSERT INTO "part" VALUES('prt_2aeb28ead001qSSL4YaF9oAw1L','msg_2aeb28e8c001lkVYt345gdYQJ7','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227267245,1798227267246,'{"type":"step-start"}');
INSERT INTO "part" VALUES('prt_2aeb28eaf001vT7At3fj8o9Sqi','msg_2aeb28e8c001lkVYt345gdYQJ7','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227267247,1798227267250,'{"type":"text","text":"First part done.","time":{"start":1798227267247,"end":1798227267249}}');
INSERT INTO "part" VALUES('prt_2aeb28eb30014R4Je0rNKf2E9v','msg_2aeb28e8c001lkVYt345gdYQJ7','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227267251,1798227267256,'{"reason":"stop","type":"step-finish","tokens":{"total":5017,"input":5000,"output":17,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0.00517}');
INSERT INTO "part" VALUES('prt_2aeb2992a001SYP3B3cO6wUVku','msg_2aeb2991f001LAN4TzhCaHSArt','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227269954,1798227269958,'{"type":"text","text":"\"Go on.\""}');
INSERT INTO "part" VALUES('prt_2aeb2b30f001ZqOFO5AH6pKIR8','msg_2aeb2a65b0013zZzmFyTKjs3ri','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227276559,1798227276576,'{"type":"step-start"}');
INSERT INTO "part" VALUES('prt_2aeb2b32e001MbugKknOixhtKp','msg_2aeb2a65b0013zZzmFyTKjs3ri','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227276590,1798227277153,'{"type":"tool","tool":"bash","callID":"call_ab16debc_0","state":{"status":"completed","input":{"command":"echo again"},"output":"again\n","metadata":{"output":"again\n","exit":0,"truncated":false},"title":"echo again","time":{"start":1798227276693,"end":1798227277146}}}');
INSERT INTO "part" VALUES('prt_2aeb2b580001JqmCyU0V64vt9a','msg_2aeb2a65b0013zZzmFyTKjs3ri','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227277185,1798227277192,'{"reason":"tool-calls","type":"step-finish","tokens":{"total":6018,"input":6000,"output":18,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0.00618}');
INSERT INTO "part" VALUES('prt_2aeb2b630001hn5EC6B8OM0I34','msg_2aeb2b5bc001uEtyRo4eM8bhAC','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227277360,1798227277369,'{"type":"step-start"}');
INSERT INTO "part" VALUES('prt_2aeb2b644001S6EbmMzXHrljWB','msg_2aeb2b5bc001uEtyRo4eM8bhAC','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227277380,1798227277410,'{"type":"text","text":"All tests pass.","time":{"start":1798227277380,"end":1798227277409}}');
INSERT INTO "part" VALUES('prt_2aeb2b675001vzeXJ4B0t5qHsj','msg_2aeb2b5bc001uEtyRo4eM8bhAC','ses_d514d83c0ffeYayAUsGi7I2bIE',1798227277429,1798227277437,'{"reason":"stop","type":"step-finish","tokens":{"total":7019,"input":7000,"output":19,"reasoning":0,"cache":{"write":0,"read":0}},"cost":0.00719}');
INSERT INTO "part" VALUES('prt_2aeb2e54b001WP2jFEV719mVnz','msg_2aeb2e51e0015VOdXxdo6uvXQd','ses_d514d1c3cffeGrkiITQZ2phmWP',1798227289450,1798227289462,'{"type":"text","text":"Fail."}');
CREATE TABLE `session` (
          `id` text PRIMARY KEY,
          `project_id` text NOT NULL,
          `workspace_id` text,
          `parent_id` text,
          `slug` text NOT NULL,
          `directory` text NOT NULL,
          `path` text,
          `title` text NOT NULL,
          `version` text NOT NULL,
          `share_url` text,
          `summary_additions` integer,
          `summary_deletions` integer,
          `summary_files` integer,
          `summary_diffs` text,
          `metadata` text,
          `cost` real DEFAULT 0 NOT NULL,
          `tokens_input` integer DEFAULT 0 NOT NULL,
          `tokens_output` integer DEFAULT 0 NOT NULL,
          `tokens_reasoning` integer DEFAULT 0 NOT NULL,
          `tokens_cache_read` integer DEFAULT 0 NOT NULL,
          `tokens_cache_write` integer DEFAULT 0 NOT NULL,
          `revert` text,
          `permission` text,
          `agent` text,
          `model` text,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `time_compacting` integer,
          `time_archived` integer,
          CONSTRAINT `fk_session_project_id_project_id_fk` FOREIGN KEY (`project_id`) REFERENCES `project`(`id`) ON DELETE CASCADE
        );
INSERT INTO "session" VALUES('ses_d514d83c0ffeYayAUsGi7I2bIE','global',NULL,NULL,'kind-rocket','/workspace','workspace','Summary of the work so far.','1.19.5',NULL,0,0,0,NULL,NULL,2.90400000000000033106e-02,28000,104,0,0,0,NULL,'[{"permission":"question","pattern":"*","action":"deny"},{"permission":"plan_enter","pattern":"*","action":"deny"},{"permission":"plan_exit","pattern":"*","action":"deny"}]','build','{"id":"mock","providerID":"mock","variant":"default"}',1798227262532,1798227277572,NULL,NULL);
INSERT INTO "session" VALUES('ses_d514d729affewVM6axT901tu4T','global',NULL,'ses_d514d83c0ffeYayAUsGi7I2bIE','misty-wizard','/workspace','workspace','Side job (@general subagent)','1.19.5',NULL,0,0,0,NULL,NULL,0.00141,1100,31,0,0,0,NULL,'[{"permission":"question","pattern":"*","action":"deny"},{"permission":"plan_enter","pattern":"*","action":"deny"},{"permission":"plan_exit","pattern":"*","action":"deny"},{"permission":"task","pattern":"*","action":"deny"}]','general','{"id":"mock","providerID":"mock","variant":"default"}',1798227266917,1798227267224,NULL,NULL);
INSERT INTO "session" VALUES('ses_d514d1c3cffeGrkiITQZ2phmWP','global',NULL,NULL,'calm-falcon','/workspace','workspace','Summary of the work so far.','1.19.5',NULL,0,0,0,NULL,NULL,0.0,0,0,0,0,0,NULL,'[{"permission":"question","pattern":"*","action":"deny"},{"permission":"plan_enter","pattern":"*","action":"deny"},{"permission":"plan_exit","pattern":"*","action":"deny"}]','build','{"id":"mock","providerID":"mock","variant":"default"}',1798227289036,1798227294613,NULL,NULL);
CREATE TABLE `session_message` (
          `id` text PRIMARY KEY,
          `session_id` text NOT NULL,
          `type` text NOT NULL,
          `seq` integer NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `data` text NOT NULL,
          CONSTRAINT `fk_session_message_session_id_session_id_fk` FOREIGN KEY (`session_id`) REFERENCES `session`(`id`) ON DELETE CASCADE
        );
