BEGIN TRANSACTION;
CREATE TABLE cache (key text primary key, reply text not null);
INSERT INTO "cache" VALUES('381609372d1eba47ec2bb9ef61a763e2d331fbecfa8df2f0b00cd18b7b72837a','{"text":"bye","reasoning":"hm","usage":{"input":1000,"output":1000},"latency_ms":4.3,"cost_usd":0.00075}');
INSERT INTO "cache" VALUES('57eb186cf89ed8aedad4e2f58806952ce014d99aa761168c9a93be5469ea2c17','{"text":"hello","reasoning":"hm","usage":{"input":1000,"output":1000},"latency_ms":1.68,"cost_usd":0.00075}');
INSERT INTO "cache" VALUES('17151d7223ce24d0e0c13bbe1182ea79580d4f21986f879fe35d0cc92e1e5c51','{"text":"{\"reason\": \"because\", \"score\": 0.9}","usage":{"input":1000,"output":1000},"latency_ms":0.57,"cost_usd":0.00075}');
CREATE TABLE journal (
            run_id text not null,
            seq integer not null,
            key text not null,
            reply text not null,
            primary key (run_id, seq, key)
        );
CREATE TABLE runs (
            id text primary key,
            project text not null,
            name text not null,
            kind text not null,
            started_at real not null,
            setup text not null,
            progress text not null,
            owner text,  -- the writer's token, while there is one
            beat_at real not null  -- when it last wrote
        );
INSERT INTO "runs" VALUES('c60b663de5bd','default','suite','eval',1.79887900145460104947e+09,'{"options":{"paths":["suite.yaml"],"cache":true},"planned":{"suite":3},"fingerprints":{"suite":"db7a7f0ddf886f7ebe0a1edad836ff189adf2a8e06bb6a1a947b68943b77f53d"},"evaluators":{},"models":[{"model":"openai:gpt-4o-mini","role":"target","endpoint":"http://127.0.0.1:42349/v1","price":[{"input":0.15,"output":0.6,"cached":0.075,"cache_write":0.15}]},{"model":"openai:gpt-4o-mini","role":"judge","endpoint":"http://127.0.0.1:42349/v1","price":[{"input":0.15,"output":0.6,"cached":0.075,"cache_write":0.15}],"judges_itself":true}],"settings":[{"name":"project","value":"default","source":"default"},{"name":"target.provider","value":"openai","source":"default","scope":"suite"},{"name":"target.model","value":"gpt-4o-mini","source":"suite.yaml","scope":"suite"},{"name":"baseUrl","value":"http://127.0.0.1:42349/v1","source":"OPENAI_BASE_URL in the environment","scope":"openai"},{"name":"apiKey","value":null,"source":"OPENAI_API_KEY in the environment","scope":"openai"},{"name":"timeout","value":60000,"source":"default","scope":"openai"},{"name":"maxRetries","value":2,"source":"default","scope":"openai"}],"git":null,"environment":{"assaykit":"0.1.0","python":"3.11.7","platform":"linux x86_64"}}','{"status":"complete","counts":{"pass":1,"fail":1,"error":1,"skip":0},"spend":{"calls":3,"cache_hits":0,"unpriced_calls":0,"uncounted_calls":0,"unanswered_calls":0,"input_tokens":3000,"output_tokens":3000,"known_usd":0.0022500000000000003},"duration_s":0.005697880000298028}',NULL,1.79887900149043250086e+09);
CREATE TABLE trials (
            run_id text not null,
            seq integer not null,
            suite text not null,
            case_id text not null,
            variant text not null,
            repeat integer not null,
            status text not null,
            score real,
            cost_usd real,
            latency_ms real,
            error text,
            redacted text,
            info text not null,
            trace text not null,
            verdicts text not null,
            primary key (run_id, seq)
        );
INSERT INTO "trials" VALUES('c60b663de5bd',1,'suite','b','openai:gpt-4o-mini',1,'fail',0.0,0.00075,4.3,NULL,NULL,'{"checks":[{"type":"contains","values":["hello"]}]}','{"turns":[{"messages":[{"role":"user","content":"bye"}],"reply":{"text":"bye","reasoning":"hm","usage":{"input":1000,"output":1000},"latency_ms":4.3,"cost_usd":0.00075}}]}','[{"check":"contains","status":"fail","score":0.0,"reason":"missing \"hello\""}]');
INSERT INTO "trials" VALUES('c60b663de5bd',2,'suite','c','openai:gpt-4o-mini',1,'error',NULL,0.0,NULL,'HTTP 400: it broke',NULL,'{"checks":[{"type":"contains","values":["hello"]}]}','{"turns":[{"messages":[{"role":"user","content":"err"}]}]}','[]');
INSERT INTO "trials" VALUES('c60b663de5bd',0,'suite','a','openai:gpt-4o-mini',1,'pass',0.95,0.0015,1.68,NULL,NULL,'{"checks":[{"type":"combined","operator":"and","expectations":[{"type":"contains","values":["hello"]},{"type":"llm_grader","rubric":"It is right."}]}],"tags":["t"],"metadata":{"k":1}}','{"turns":[{"messages":[{"role":"user","content":"hello"}],"reply":{"text":"hello","reasoning":"hm","usage":{"input":1000,"output":1000},"latency_ms":1.68,"cost_usd":0.00075}}]}','[{"check":"combined","status":"pass","score":0.95,"reason":"2 of 2 passed; all are needed","parts":[{"check":"contains","status":"pass","score":1.0,"reason":"found \"hello\""},{"check":"llm_grader","status":"pass","score":0.9,"reason":"because (0.9 ≥ 0.7)"}]}]');
CREATE INDEX runs_by_start on runs (started_at);
COMMIT;
PRAGMA user_version = 1;
