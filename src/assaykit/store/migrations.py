"""The store's format: entry N takes a store from version N to N + 1. A released entry never changes.

What is not needed to find or count rows is kept as JSON text.
"""

MIGRATIONS = (
    (
        """create table runs (
            id text primary key,
            project text not null,
            name text not null,
            kind text not null,
            started_at real not null,
            setup text not null,
            progress text not null,
            owner text,  -- the writer's token, while there is one
            beat_at real not null  -- when it last wrote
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
            score real,
            cost_usd real,
            latency_ms real,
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
)
