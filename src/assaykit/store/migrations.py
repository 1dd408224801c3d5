"""The store's format: entry N takes a store from version N to N + 1. A released entry never changes.

Each statement must suit both SQLite and PostgreSQL. What is not needed to find or count rows is kept as JSON text.
"""

MIGRATIONS = (
    (
        """create table runs (
            id text primary key,
            project text not null,
            name text not null,
            kind text not null,
            started_at double precision not null,
            setup text not null,
            progress text not null,
            owner text,  -- the writer's token, while there is one
            beat_at double precision not null  -- when it last wrote
        )""",
        "create index runs_by_start on runs (started_at)",
        """create table trials (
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
            verdicts text not null,
            primary key (run_id, seq)
        )""",
        # Replies of trials that have not finished, such as an answer that awaits its judge.
        """create table journal (
            run_id text not null,
            seq integer not null,
            key text not null,
            reply text not null,
            primary key (run_id, seq, key)
        )""",
        "create table cache (key text primary key, reply text not null)",
    ),
    (
        "alter table trials add column digest text",
        "alter table runs add column parent text",
        "create index runs_by_project on runs (project, started_at)",
        "create index runs_by_parent on runs (parent) where parent is not null",
        "create index runs_with_writers on runs (owner) where owner is not null",
        # Each suite's share of a run. The figures are brought up to date when a writer gives up the run.
        """create table suites (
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
        )""",
        "create index suites_by_name on suites (suite, started_at)",
        "create index suites_by_project on suites (project, suite, started_at)",
        """insert into suites
            select run_id, suite, project, started_at,
                count(*) filter (where status = 'pass'), count(*) filter (where status = 'fail'),
                count(*) filter (where status = 'error'), count(*) filter (where status = 'skip'),
                case when count(cost_usd) = count(*) then sum(cost_usd) end
            from trials join runs on id = run_id group by run_id, suite, project, started_at""",
        """create table baselines (
            project text not null,
            suite text not null,
            run_id text not null,
            set_at double precision not null,
            tag text,
            variant text,
            primary key (project, suite)
        )""",
        "create table comparisons (run_id text primary key, comparison text not null)",
        """create table labels (
            trace text not null,
            criterion text not null,
            passed integer not null,
            draw text,
            labelled_at double precision not null,
            labelled_by text,
            note text,
            primary key (trace, criterion)
        )""",
        "create table generated_suites (run_id text primary key, suites text not null)",
        """create table skills (
            project text not null,
            name text not null,
            origin text not null,
            primary key (project, name)
        )""",
        """create table skill_versions (
            project text not null,
            name text not null,
            number integer not null,
            version text not null,
            primary key (project, name, number)
        )""",
        """create table skill_files (
            project text not null,
            name text not null,
            digest text not null,
            content text not null,  -- in base64
            primary key (project, name, digest)
        )""",
        "create table vaults (project text primary key, contents text not null)",
        # For the web app's searches. Most trials pass, and those cost the second one nothing.
        "drop index runs_by_start",
        "create index runs_by_start on runs (started_at, name, id, kind, project)",
        "create index trials_amiss on trials (run_id, status, seq) where status != 'pass'",
    ),
    ("create table loads (run_id text primary key, measures text not null)",),
)
