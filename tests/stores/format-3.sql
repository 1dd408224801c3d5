BEGIN TRANSACTION;
CREATE TABLE baselines (
            project text not null,
            suite text not null,
            run_id text not null,
            set_at double precision not null,
            tag text,
            variant text,
            primary key (project, suite)
        );
INSERT INTO "baselines" VALUES('default','suite','186564f333a6',1.79888679517079019551e+09,'v1',NULL);
CREATE TABLE cache (key text primary key, reply text not null);
INSERT INTO "cache" VALUES('1fc39e48f78aabe48f448933e0e5e31d6a07ba0e514b3a178e71ecf54066a2df','{"text":"{\"reason\": \"because\", \"score\": 0.9}","usage":{"input":1000,"output":1000},"latency_ms":1.98,"cost_usd":0.00075}');
INSERT INTO "cache" VALUES('2688e149d330700df99f6c33119809894f1712075ac8c77ed83e302e41df5c14','{"text":"bye","reasoning":"hm","usage":{"input":1000,"output":1000},"latency_ms":1.62,"cost_usd":0.00075}');
INSERT INTO "cache" VALUES('4f09429ffc734472429f3fa1e36987c055d6fa5404131a4cb87a1325f278e5ca','{"text":"hello","reasoning":"hm","usage":{"input":1000,"output":1000},"latency_ms":4.05,"cost_usd":0.00075}');
CREATE TABLE comparisons (run_id text primary key, comparison text not null);
INSERT INTO "comparisons" VALUES('97537379dc25','{"a":{"label":"the baseline","run_ids":["186564f333a6"],"counts":{"pass":1,"fail":1,"error":0,"skip":0},"unfinished":0,"cost_usd":0.0011250000000000001,"latency_ms":3.62,"tokens":6000},"b":{"label":"this run","run_ids":["97537379dc25"],"counts":{"pass":1,"fail":1,"error":1,"skip":0},"unfinished":0,"cost_usd":0.0011250000000000001,"latency_ms":2.835,"tokens":6000},"pass_rate":{"cases":2,"before":0.5,"after":0.5,"delta":0.0,"interval":[-0.8549648462091874,0.8549648462091874],"p_value":1.0,"evidence":"inconclusive","can_be_significant":false,"detectable":null},"score":{"cases":2,"before":0.475,"after":0.475,"delta":0.0,"interval":[-0.8549648462091874,0.8549648462091874],"p_value":1.0,"evidence":"inconclusive","can_be_significant":false,"detectable":null},"changes":[{"kind":"added","suite":"suite","case":"c","variant":null,"before":null,"after":{"passed":0,"failed":0,"errors":1,"output":null,"reason":"HTTP 400: it broke"},"prompt":"err","confirmed":null}],"totals":{"worse":0,"better":0,"errored":0,"edited":0,"added":1,"removed":0},"settings":[],"threshold":0.05,"significant":false,"gates":[{"suite":"suite","variant":null,"before":0.5,"after":0.5,"regression":false,"reason":"did not change"}],"objections":["1 trial of this run could not be graded"]}');
CREATE TABLE generated_suites (run_id text primary key, suites text not null);
CREATE TABLE journal (
            run_id text not null,
            seq integer not null,
            key text not null,
            reply text not null,
            primary key (run_id, seq, key)
        );
CREATE TABLE labels (
            trace text not null,
            criterion text not null,
            passed integer not null,
            draw text,
            labelled_at double precision not null,
            labelled_by text,
            note text,
            primary key (trace, criterion)
        );
INSERT INTO "labels" VALUES('trace','criterion',1,'draw',1800000000.0,'model','a note');
CREATE TABLE loads (run_id text primary key, measures text not null);
INSERT INTO "loads" VALUES('9e4f5789dee7','{"shape":{"stages":[{"concurrency":10000,"rate":4.0,"seconds":1.0,"ramp_s":0.0},{"concurrency":10000,"rate":8.0,"seconds":0.5}],"objectives":[{"measure":"latency","test":"<","limit":9000.0,"of":95.0},{"measure":"errors","test":"<=","limit":0.05,"is_default":true},{"measure":"wrong","test":"<=","limit":0.05,"is_default":true}],"sample":1},"steps":[{"stage":{"concurrency":10000,"rate":4.0,"seconds":1.0,"ramp_s":0.0},"measures":{"counts":{"pass":2,"fail":1,"error":1,"skip":0},"errors":{"HTTP 500":1},"good":2,"judged":{"pass":1,"fail":0,"error":0,"skip":0},"input_tokens":3000,"output_tokens":3000,"began_s":0.0001001210002868902,"ended_s":1.000100121000287,"latency":{"buckets":{"1477":1,"-147":1,"-223":1},"count":3,"total":6.040676997741684,"least":0.8,"most":4.377936999433441},"ttft":{},"ttfa":{},"itl":{},"wait":{"buckets":{"-3271":1,"-5899":1,"-6907":1,"-833":1},"count":4,"total":0.4749869949591812,"least":0.0,"most":0.43430999721749686},"lag":{"buckets":{"-418":1,"-2414":1,"-2370":1,"-2413":2,"-2104":1,"-2178":1,"-2275":1,"-2235":1,"-2406":2,"-1963":1,"-2895":1,"-2169":1,"-2385":2,"-2502":1,"-2492":1,"-2241":1,"-2404":1,"-2563":1,"-2454":1,"-2489":1,"-2613":1,"-2615":1,"-2472":1,"-1308":1,"-2469":2,"-2452":1,"-2396":1,"-2436":2,"-2330":1,"-2471":1,"-2540":1,"-2458":2,"-2382":1,"-2354":1,"-2483":1,"-2373":1,"-2433":1,"-2446":1,"-2444":1,"-2148":1,"-2281":1,"-2346":1,"-2386":1,"-2538":1,"-2184":1,"-2307":1,"-1674":1,"-2377":1,"-2409":1,"-2259":1,"-1880":1,"-6907":2,"661":1,"-2043":1,"1891":1,"-2033":1,"-2137":1,"-2045":1,"-2219":1,"-1714":1,"-2094":1,"3377":1,"-1969":1,"-2270":1,"-1715":1,"-2077":1,"-2737":1,"-2482":1,"-1886":1,"-2237":1,"-2554":1,"-2453":1,"-2384":3,"-2266":1,"-2118":1,"-2317":1,"-2539":1,"-2450":1,"-2546":1,"-2518":1,"-2577":1,"-2473":2,"-2289":1,"-2519":1,"-2544":1},"count":95,"total":47.45939002561498,"least":0.0,"most":29.282023000851037},"drift":[3.0,0.750083368999185,0.0060406769977416844,0.31243322120648254,0.0006161162029991442,0.00002055065267568919]}},{"stage":{"concurrency":10000,"rate":8.0,"seconds":0.5},"measures":{"counts":{"pass":2,"fail":2,"error":0,"skip":0},"good":2,"judged":{"pass":1,"fail":0,"error":0,"skip":0},"input_tokens":4000,"output_tokens":4000,"began_s":1.00071254499926,"ended_s":1.50071254499926,"latency":{"buckets":{"-92":1,"238":1,"952":1,"1164":1},"count":4,"total":7.970804996540537,"least":0.9120979982765857,"most":3.2},"ttft":{},"ttfa":{},"itl":{},"wait":{"buckets":{"-2384":1,"-656":1,"-6907":2},"count":4,"total":0.6108049965405371,"least":0.0,"most":0.5187069982639514},"lag":{"buckets":{"-6907":4,"-2499":1,"-2590":1,"-2595":1,"-2392":1,"-2385":1,"-2532":1,"-1490":1,"-2565":1,"-2520":1,"-2585":1,"-2881":1,"-2116":1,"-2600":1,"-2558":1,"-2545":1,"-2423":1,"-2515":2,"-2617":1,"-2583":1,"-2563":1,"-2591":1,"-2668":1,"-2624":1,"-2404":1,"-2387":1,"-2252":1,"-2485":1,"-2376":1,"-2426":1,"-2524":1,"-2283":1,"-2412":1,"-2542":2,"-2375":1,"-2518":1,"-2399":1,"-2588":1,"-2623":1,"-2660":1,"-2636":1,"-2537":1,"-2640":1,"-2657":1,"-2238":1,"-1747":1},"count":51,"total":4.08712101605487,"least":0.0,"most":0.22522099810885243},"drift":[4.0,4.752440893997118,0.007970804996540537,5.72449467992983,0.009981505829884843,0.00001938964020590408]}}],"timeline":[{"answered":2,"latency":{"fineness":40,"buckets":{"60":1,"-5":1},"count":2,"total":5.2406769977416845,"least":0.8627399983082432,"most":4.377936999433441},"ttft":{"fineness":40}},{"answered":1,"wrong":1,"latency":{"fineness":40,"buckets":{"-8":1},"count":1,"total":0.8,"least":0.8,"most":0.8},"ttft":{"fineness":40}},{"errors":1,"latency":{"fineness":40},"ttft":{"fineness":40}},{"answered":1,"latency":{"fineness":40,"buckets":{"-3":1},"count":1,"total":0.9120979982765857,"least":0.9120979982765857,"most":0.9120979982765857},"ttft":{"fineness":40}},{"answered":2,"wrong":1,"latency":{"fineness":40,"buckets":{"10":1,"39":1},"count":2,"total":3.8587069982639512,"least":1.2687069982639514,"most":2.59},"ttft":{"fineness":40}},{"answered":1,"wrong":1,"latency":{"fineness":40,"buckets":{"47":1},"count":1,"total":3.2,"least":3.2,"most":3.2},"ttft":{"fineness":40}},{"latency":{"fineness":40},"ttft":{"fineness":40}}],"moment_s":0.25,"workers":1,"lost_workers":0}');
CREATE TABLE runs (
            id text primary key,
            project text not null,
            name text not null,
            kind text not null,
            started_at double precision not null,
            setup text not null,
            progress text not null,
            owner text,  -- the writer's token, while there is one
            beat_at double precision not null  -- when it last wrote
        , parent text);
INSERT INTO "runs" VALUES('186564f333a6','default','suite','eval',1.79888679492616415027e+09,'{"options":{"paths":["old.yaml"]},"planned":{"suite":2},"fingerprints":{"suite":"04f210ca6b9d44c8208a1de82fd88b37a702e501a50eccab640728ef416f2c5f"},"evaluators":{},"models":[{"model":"openai:gpt-4o-mini","role":"target","endpoint":"http://127.0.0.1:39807/v1","price":[{"input":0.15,"output":0.6,"cached":0.075,"cache_write":0.15}]},{"model":"openai:gpt-4o-mini","role":"judge","endpoint":"http://127.0.0.1:39807/v1","price":[{"input":0.15,"output":0.6,"cached":0.075,"cache_write":0.15}],"judges_itself":true}],"settings":[{"name":"project","value":"default","source":"default"},{"name":"target.provider","value":"openai","source":"default","scope":"suite"},{"name":"target.model","value":"gpt-4o-mini","source":"old.yaml","scope":"suite"},{"name":"baseUrl","value":"http://127.0.0.1:39807/v1","source":"OPENAI_BASE_URL in the environment","scope":"openai"},{"name":"apiKey","value":null,"source":"OPENAI_API_KEY in the environment","scope":"openai"},{"name":"timeout","value":60000,"source":"default","scope":"openai"},{"name":"maxRetries","value":2,"source":"default","scope":"openai"}],"git":null,"environment":{"assaykit":"0.1.0","python":"3.11.7","platform":"linux x86_64"},"columns":{"suite":{"":""}}}','{"status":"complete","counts":{"pass":1,"fail":1,"error":0,"skip":0},"spend":{"calls":3,"cache_hits":0,"unpriced_calls":0,"uncounted_calls":0,"unanswered_calls":0,"input_tokens":3000,"output_tokens":3000,"known_usd":0.0022500000000000003},"duration_s":0.01905605799947807}',NULL,1.79888679498554229733e+09,NULL);
INSERT INTO "runs" VALUES('97537379dc25','default','suite','eval',1.79888679534111380576e+09,'{"options":{"paths":["suite.yaml"],"cache":true,"baseline":true},"planned":{"suite":3},"fingerprints":{"suite":"5776f8c14bab3be543930debb1bd2a1e7332e93aa6b3cdd5cee46a88f36b1eae"},"evaluators":{},"models":[{"model":"openai:gpt-4o-mini","role":"target","endpoint":"http://127.0.0.1:39807/v1","price":[{"input":0.15,"output":0.6,"cached":0.075,"cache_write":0.15}]},{"model":"openai:gpt-4o-mini","role":"judge","endpoint":"http://127.0.0.1:39807/v1","price":[{"input":0.15,"output":0.6,"cached":0.075,"cache_write":0.15}],"judges_itself":true}],"settings":[{"name":"project","value":"default","source":"default"},{"name":"target.provider","value":"openai","source":"default","scope":"suite"},{"name":"target.model","value":"gpt-4o-mini","source":"suite.yaml","scope":"suite"},{"name":"baseUrl","value":"http://127.0.0.1:39807/v1","source":"OPENAI_BASE_URL in the environment","scope":"openai"},{"name":"apiKey","value":null,"source":"OPENAI_API_KEY in the environment","scope":"openai"},{"name":"timeout","value":60000,"source":"default","scope":"openai"},{"name":"maxRetries","value":2,"source":"default","scope":"openai"}],"git":null,"environment":{"assaykit":"0.1.0","python":"3.11.7","platform":"linux x86_64"},"columns":{"suite":{"":""}},"is_gated":true}','{"status":"complete","counts":{"pass":1,"fail":1,"error":1,"skip":0},"spend":{"calls":3,"cache_hits":0,"unpriced_calls":0,"uncounted_calls":0,"unanswered_calls":0,"input_tokens":3000,"output_tokens":3000,"known_usd":0.0022500000000000003},"duration_s":0.011075509000875172,"gate":{}}',NULL,1.79888679538056707385e+09,NULL);
INSERT INTO "runs" VALUES('9e4f5789dee7','default','chat (load)','stress',1798886000.0,'{"options":{"paths":["chat.yaml"],"output_format":"both"},"planned":{"chat (load)":1},"fingerprints":{"chat (load)":"58d14fd237883097cd92d9aaeda09811f7186c287f57a29523a5b2665c7c5353"},"evaluators":{},"models":[{"model":"openai:gpt-4o-mini","role":"target","endpoint":"http://127.0.0.1:39275/v1","price":[{"input":0.15,"output":0.6,"cached":0.075,"cache_write":0.15}]},{"model":"openai:gpt-4o-mini","role":"judge","endpoint":"http://127.0.0.1:39275/v1","price":[{"input":0.15,"output":0.6,"cached":0.075,"cache_write":0.15}],"judges_itself":true}],"settings":[{"name":"project","value":"default","source":"default"},{"name":"target.provider","value":"openai","source":"default","scope":"chat (load)"},{"name":"target.model","value":"gpt-4o-mini","source":"chat.yaml","scope":"chat (load)"},{"name":"baseUrl","value":"http://127.0.0.1:39275/v1","source":"OPENAI_BASE_URL in the environment","scope":"openai"},{"name":"apiKey","value":null,"source":"OPENAI_API_KEY in the environment","scope":"openai"},{"name":"timeout","value":60000,"source":"default","scope":"openai"},{"name":"maxRetries","value":2,"source":"default","scope":"openai"}],"git":null,"environment":{"assaykit":"0.1.0","python":"3.11.7","platform":"linux x86_64"},"columns":{"chat (load)":{"":""}},"facts":{"load":"4/s for 1 s, then 8/s for 0.5 s"}}','{"status":"complete","counts":{"pass":4,"fail":3,"error":1,"skip":0},"spend":{"calls":9,"cache_hits":0,"unpriced_calls":0,"uncounted_calls":0,"unanswered_calls":0,"input_tokens":9000,"output_tokens":9000,"known_usd":0.006749999999999999},"duration_s":1.522255681000388}',NULL,1.79889693271161198616e+09,NULL);
CREATE TABLE skill_files (
            project text not null,
            name text not null,
            digest text not null,
            content text not null,  -- in base64
            primary key (project, name, digest)
        );
INSERT INTO "skill_files" VALUES('default','jam','85195421c4e28ba05cc5dd40243d632d999c557d0e99f8419efcb266c9bfffb9','eyJmb2xkZXIiOiIiLCJmb2xkZXJfbmFtZSI6ImphbSIsImV2YWxzX2ZpbGVzIjpbImV2YWxzL2V2YWxzLmpzb24iXSwiYW5zd2VyX2tleSI6WyJldmFscy9ldmFscy5qc29uIl0sImZpbGVzIjp7IlNLSUxMLm1kIjoiNTNiNTI4Y2MwYTk5MjVlYmNhZmU2YTE4M2Q2N2RjNmNmMzY5YzkzZTM0MGFkYWQwODdhZWU1NDFmMzY5Y2RkNSIsImV2YWxzL2V2YWxzLmpzb24iOiJmZDRjZjNjYmRlMGY0YTNiZTA4MjMzNTRlNzA4ZTgyM2RkZTg3ZDc5N2I2MjQ4OTUyZDRkZGU5NGNiYWI3MmVkIn0sIm5laWdoYm91cnMiOltdfQ==');
INSERT INTO "skill_files" VALUES('default','jam','53b528cc0a9925ebcafe6a183d67dc6cf369c93e340adad087aee541f369cdd5','LS0tCm5hbWU6IGphbQpkZXNjcmlwdGlvbjogTWFrZXMgamFtLgotLS0KVXNlIHN1Z2FyLgo=');
INSERT INTO "skill_files" VALUES('default','jam','fd4cf3cbde0f4a3be0823354e708e823dde87d797b6248952d4dde94cbab72ed','eyJldmFscyI6W3siaWQiOjEsInByb21wdCI6Ikhvdz8iLCJhc3NlcnRpb25zIjpbIk5hbWVzIHN1Z2FyIl19XX0K');
CREATE TABLE skill_versions (
            project text not null,
            name text not null,
            number integer not null,
            version text not null,
            primary key (project, name, number)
        );
INSERT INTO "skill_versions" VALUES('default','jam',1,'{"name":"jam","number":1,"kind":"import","created_at":1798891266.7315447,"digest":"eb73a23efb97b58ffe4ab64c3d7500efdc0d6e42f09e85ef035106e400243e68","description":"Makes jam.","origin":{"location":"jam","path":"","ref":null,"commit":null},"layout":"85195421c4e28ba05cc5dd40243d632d999c557d0e99f8419efcb266c9bfffb9","note":"","held":false}');
CREATE TABLE skills (
            project text not null,
            name text not null,
            origin text not null,
            primary key (project, name)
        );
INSERT INTO "skills" VALUES('default','jam','{"location":"jam","path":"","ref":null,"commit":null}');
CREATE TABLE suites (
            run_id text not null,
            suite text not null,
            project text not null,
            started_at double precision not null,
            passed integer not null,
            failed integer not null,
            errors integer not null,
            skipped integer not null,
            cost_usd double precision,
            primary key (run_id, suite)
        );
INSERT INTO "suites" VALUES('186564f333a6','suite','default',1.79888679492616415027e+09,1,1,0,0,2.25000000000000026367e-03);
INSERT INTO "suites" VALUES('97537379dc25','suite','default',1.79888679534111380576e+09,1,1,1,0,2.25000000000000026367e-03);
INSERT INTO "suites" VALUES('9e4f5789dee7','chat (load)','default',1798886000.0,2,3,1,0,0.00525);
CREATE TABLE trials (
            run_id text not null,
            seq integer not null,
            suite text not null,
            case_id text not null,
            variant text not null,
            repeat integer not null,
            status text not null,
            score double precision,
            cost_usd double precision,
            latency_ms double precision,
            error text,
            redacted text,
            info text not null,
            trace text not null,
            verdicts text not null, digest text,
            primary key (run_id, seq)
        );
INSERT INTO "trials" VALUES('186564f333a6',0,'suite','a','openai:gpt-4o-mini',1,'pass',0.95,0.0015,6.28,NULL,NULL,'{"checks":[{"type":"combined","operator":"and","expectations":[{"type":"contains","values":["hello"]},{"type":"llm_grader","rubric":"It is right."}]}]}','{"turns":[{"messages":[{"role":"user","content":"hello"}],"reply":{"text":"hello","reasoning":"hm","usage":{"input":1000,"output":1000},"latency_ms":6.28,"cost_usd":0.00075}}]}','[{"check":"combined","status":"pass","score":0.95,"reason":"2 of 2 passed; all are needed","parts":[{"check":"contains","status":"pass","score":1.0,"reason":"found \"hello\""},{"check":"llm_grader","status":"pass","score":0.9,"reason":"because (0.9 ≥ 0.7)","judge":"openai:gpt-4o-mini"}]}]','789ce6d6d08b94ac');
INSERT INTO "trials" VALUES('186564f333a6',1,'suite','b','openai:gpt-4o-mini',1,'fail',0.0,0.00075,0.96,NULL,NULL,'{"checks":[{"type":"contains","values":["hello"]}]}','{"turns":[{"messages":[{"role":"user","content":"bye"}],"reply":{"text":"bye","reasoning":"hm","usage":{"input":1000,"output":1000},"latency_ms":0.96,"cost_usd":0.00075}}]}','[{"check":"contains","status":"fail","score":0.0,"reason":"missing \"hello\""}]','1537a496b1a4609a');
INSERT INTO "trials" VALUES('97537379dc25',1,'suite','b','openai:gpt-4o-mini',1,'fail',0.0,0.00075,1.62,NULL,NULL,'{"checks":[{"type":"contains","values":["hello"]}]}','{"turns":[{"messages":[{"role":"user","content":"bye"}],"reply":{"text":"bye","reasoning":"hm","usage":{"input":1000,"output":1000},"latency_ms":1.62,"cost_usd":0.00075}}]}','[{"check":"contains","status":"fail","score":0.0,"reason":"missing \"hello\""}]','1537a496b1a4609a');
INSERT INTO "trials" VALUES('97537379dc25',2,'suite','c','openai:gpt-4o-mini',1,'error',NULL,0.0,NULL,'HTTP 400: it broke',NULL,'{"checks":[{"type":"contains","values":["hello"]}]}','{"turns":[{"messages":[{"role":"user","content":"err"}]}]}','[]','28d8a3b909573acb');
INSERT INTO "trials" VALUES('97537379dc25',0,'suite','a','openai:gpt-4o-mini',1,'pass',0.95,0.0015,4.05,NULL,NULL,'{"checks":[{"type":"combined","operator":"and","expectations":[{"type":"contains","values":["hello"]},{"type":"llm_grader","rubric":"It is right."}]}],"tags":["t"],"metadata":{"k":1}}','{"turns":[{"messages":[{"role":"user","content":"hello"}],"reply":{"text":"hello","reasoning":"hm","usage":{"input":1000,"output":1000},"latency_ms":4.05,"cost_usd":0.00075}}]}','[{"check":"combined","status":"pass","score":0.95,"reason":"2 of 2 passed; all are needed","parts":[{"check":"contains","status":"pass","score":1.0,"reason":"found \"hello\""},{"check":"llm_grader","status":"pass","score":0.9,"reason":"because (0.9 ≥ 0.7)","judge":"openai:gpt-4o-mini"}]}]','789ce6d6d08b94ac');
INSERT INTO "trials" VALUES('9e4f5789dee7',2,'chat (load)','one','openai:gpt-4o-mini',3,'fail',0.0,0.00075,0.8,NULL,NULL,'{"checks":[{"type":"contains","values":["hello"]},{"type":"llm_grader","rubric":"It is right."}]}','{"turns":[{"messages":[{"role":"user","content":"hello"}],"reply":{"text":"bye","usage":{"input":1000,"output":1000},"latency_ms":0.8,"cost_usd":0.00075}}]}','[{"check":"contains","status":"fail","score":0.0,"reason":"missing \"hello\""},{"check":"llm_grader","status":"skip","score":null,"reason":"not run: a load test judges only a sample of its replies"}]','c7ebe9e815fea5dc');
INSERT INTO "trials" VALUES('9e4f5789dee7',3,'chat (load)','one','openai:gpt-4o-mini',4,'error',NULL,0.0,NULL,'HTTP 500: it broke',NULL,'{"checks":[{"type":"contains","values":["hello"]},{"type":"llm_grader","rubric":"It is right."}]}','{"turns":[{"messages":[{"role":"user","content":"hello"}]}]}','[]','c7ebe9e815fea5dc');
INSERT INTO "trials" VALUES('9e4f5789dee7',6,'chat (load)','one','openai:gpt-4o-mini',7,'fail',0.0,0.00075,2.59,NULL,NULL,'{"checks":[{"type":"contains","values":["hello"]},{"type":"llm_grader","rubric":"It is right."}]}','{"turns":[{"messages":[{"role":"user","content":"hello"}],"reply":{"text":"bye","usage":{"input":1000,"output":1000},"latency_ms":2.59,"cost_usd":0.00075}}]}','[{"check":"contains","status":"fail","score":0.0,"reason":"missing \"hello\""},{"check":"llm_grader","status":"skip","score":null,"reason":"not run: a load test judges only a sample of its replies"}]','c7ebe9e815fea5dc');
INSERT INTO "trials" VALUES('9e4f5789dee7',7,'chat (load)','one','openai:gpt-4o-mini',8,'fail',0.0,0.00075,3.2,NULL,NULL,'{"checks":[{"type":"contains","values":["hello"]},{"type":"llm_grader","rubric":"It is right."}]}','{"turns":[{"messages":[{"role":"user","content":"hello"}],"reply":{"text":"bye","usage":{"input":1000,"output":1000},"latency_ms":3.2,"cost_usd":0.00075}}]}','[{"check":"contains","status":"fail","score":0.0,"reason":"missing \"hello\""},{"check":"llm_grader","status":"skip","score":null,"reason":"not run: a load test judges only a sample of its replies"}]','c7ebe9e815fea5dc');
INSERT INTO "trials" VALUES('9e4f5789dee7',0,'chat (load)','one','openai:gpt-4o-mini',1,'pass',1.0,0.0015,4.34,NULL,NULL,'{"checks":[{"type":"contains","values":["hello"]},{"type":"llm_grader","rubric":"It is right."}]}','{"turns":[{"messages":[{"role":"user","content":"hello"}],"reply":{"text":"hello","usage":{"input":1000,"output":1000},"latency_ms":4.34,"cost_usd":0.00075}}]}','[{"check":"contains","status":"pass","score":1.0,"reason":"found \"hello\""},{"check":"llm_grader","status":"pass","score":1.0,"reason":"because (1 ≥ 0.7)","judge":"openai:gpt-4o-mini"}]','c7ebe9e815fea5dc');
INSERT INTO "trials" VALUES('9e4f5789dee7',4,'chat (load)','one','openai:gpt-4o-mini',5,'pass',1.0,0.0015,0.82,NULL,NULL,'{"checks":[{"type":"contains","values":["hello"]},{"type":"llm_grader","rubric":"It is right."}]}','{"turns":[{"messages":[{"role":"user","content":"hello"}],"reply":{"text":"hello","usage":{"input":1000,"output":1000},"latency_ms":0.82,"cost_usd":0.00075}}]}','[{"check":"contains","status":"pass","score":1.0,"reason":"found \"hello\""},{"check":"llm_grader","status":"pass","score":1.0,"reason":"because (1 ≥ 0.7)","judge":"openai:gpt-4o-mini"}]','c7ebe9e815fea5dc');
CREATE TABLE vaults (project text primary key, contents text not null);
CREATE INDEX runs_by_project on runs (project, started_at);
CREATE INDEX runs_by_parent on runs (parent) where parent is not null;
CREATE INDEX runs_with_writers on runs (owner) where owner is not null;
CREATE INDEX suites_by_name on suites (suite, started_at);
CREATE INDEX suites_by_project on suites (project, suite, started_at);
CREATE INDEX runs_by_start on runs (started_at, name, id, kind, project);
CREATE INDEX trials_amiss on trials (run_id, status, seq) where status != 'pass';
COMMIT;
PRAGMA user_version = 3;
