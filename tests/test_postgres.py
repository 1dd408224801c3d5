"""What is particular to a store on a server: its URL, its neighbours, poolers, and losing touch with it."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from postgres import PASSWORD, Relay, free_port, program, sql, url_of
from stored import add, opened, progress_of, run_of, trial
from workspace import case, numbered, wait_until

from assaykit.core.errors import AssayError, StoreError
from assaykit.sdk.project import Project
from assaykit.store.store import Batch


def test_a_restart_in_mid_run_loses_nothing(akit, server, postgres, database):
    server.script = lambda call: time.sleep(0.02) or call.prompt
    with akit.start("run", akit.scenario(*numbered(100)), "-c", 1, "--json", "--cache") as process:
        wait_until(lambda: len(server.calls) > 20)
        postgres.stop()
        try:
            wait_until(lambda: len(server.calls) > 60 and list(akit.store.parent.glob("unsaved-*")))
        finally:
            postgres.start()
        stdout, stderr = process.communicate(timeout=60)
    assert (process.returncode, "waiting for the store" in stderr) == (0, True)
    assert json.loads(stdout)["counts"]["pass"] == len(akit.show()["trials"]) == len(server.calls) == 100
    assert [file.name for file in akit.store.parent.iterdir()] == [".gitignore"]


def test_results_rescued_from_an_absent_server_are_resumed(akit, server, postgres, database):
    server.script = lambda call: time.sleep(0.02) or call.prompt
    with akit.start("run", akit.scenario(*numbered(60)), "-c", 1) as process:
        wait_until(lambda: len(server.calls) > 10)
        postgres.stop()
        try:
            wait_until(lambda: len(server.calls) == 60)
            time.sleep(0.5)
            process.terminate()
            assert "are safe in" in process.communicate(timeout=30)[1]
        finally:
            postgres.start()
    sql(database, "update assaykit_store.runs set beat_at = beat_at - 60")
    assert akit.run("--resume", "latest")["counts"]["pass"] == len(server.calls) == 60


def test_every_commit_may_lose_its_reply(akit, server, postgres, database):
    with Relay(postgres, database) as relay:
        relay.loses_commits = True
        akit.env["DATABASE_URL"] = relay.url
        assert akit.run(akit.scenario(*numbered(20)), "--budget", 1e-9, "-c", 1)["status"] == "stopped"
        run = akit.run("--resume", "latest", "--budget", 1)
    assert (run["status"], run["counts"]["pass"], len(server.calls)) == ("complete", 20, 20)
    assert relay.commits >= 10  # two for each of: migrating, creating, ending, claiming, ending


def test_a_silent_server_times_out(postgres, database):
    with Relay(postgres, database) as relay, opened(url := relay.url + "?connect_timeout=2") as store:
        owner = add(store, "a", status="running")
        relay.is_silent = True
        with ThreadPoolExecutor() as threads:
            connecting = threads.submit(opened, url)
            with pytest.raises(StoreError, match="no answer in 6 s"):
                store.write("a", owner, [Batch(progress_of([]))], patience_s=0)
            assert "timeout expired" in str(connecting.exception())
        relay.is_silent = False
        assert store.run("a").progress.status == "running"


def test_heartbeats_go_by_the_servers_clock(database, monkeypatch):
    with opened(database) as store:
        for skew in (-3600, 3600):
            with monkeypatch.context() as patch:
                patch.setattr(time, "time", lambda now=time.time, skew=skew: now() + skew)
                add(store, f"r{skew}", status="running")
                assert {run.status for run in store.runs()} == {"running"}
        sql(database, "update assaykit_store.runs set beat_at = beat_at - 200")
        assert ({run.status for run in store.runs()}, store.under_way()) == ({"interrupted"}, set())


def test_behind_a_transaction_pooler(akit, postgres, database):
    if not program("pgbouncer"):
        pytest.skip("PgBouncer is not installed")

    def work(run_id):
        with opened(url) as store:
            trials = [trial(seq) for seq in range(300)]
            owner = store.create(run_of(run_id, trials))
            for start in range(0, 300, 20):  # more often than psycopg would take to prepare a statement
                store.write(run_id, owner, [Batch(progress_of(trials, "running"), trials[start : start + 20])])
                assert list(store.trials(run_id)) == trials[: start + 20]

    with postgres.pooled(database) as url, ThreadPoolExecutor(6) as threads:
        list(threads.map(work, "abcdef"))
        assert akit.run(akit.scenario(), env={"DATABASE_URL": url})["passed"]


def test_other_tables_are_left_alone_and_other_roles_shut_out(akit, database):
    sql(database, "create table runs (theirs text); create table baselines (theirs text); create role anon")
    assert "no runs in postgres://127.0.0.1" in akit("history", status=0).stdout
    assert sql(database, "select to_regnamespace('assaykit_store')") == [(None,)]
    assert akit.run(akit.scenario())["passed"]
    assert sql(database, "select count(*) from pg_tables where schemaname = 'public'") == [(2,)]
    assert sql(database, "select count(*), has_schema_privilege('anon', 'assaykit_store', 'usage') from runs") == [
        (0, False)
    ]
    assert not akit.store.parent.exists()
    sql(database, "update assaykit_store.format set version = 999")
    assert "newer assaykit" in akit.refusal("suite.yaml")


def test_a_role_needs_only_its_own_schema(database):
    sql(database, "create role modest login password 'modest'")
    url = "postgres://modest:modest@" + database.partition("@")[2]
    with pytest.raises(StoreError, match="must own the schema assaykit_store"):
        opened(url)
    sql(database, "create schema assaykit_store authorization modest")
    with opened(url) as store:
        add(store, "a")
        assert store.run("a").progress.status == "complete"


def test_latest_and_pruning_are_of_the_current_project(akit, database):
    ours = akit.run(akit.scenario())["id"]
    theirs = akit.run("suite.yaml", env={"ARTEMIS_PROJECT": "theirs"})["id"]
    assert akit.show()["id"] == ours
    akit("runs", "prune", "--keep", 0, "--yes", status=0)
    assert "of the project `default`" in akit("show", status=2).stderr
    assert akit.show(theirs)["passed"]


def test_the_password_is_never_kept_or_shown(akit, server, database):
    server.script = lambda _: f"hello {database} {PASSWORD}"
    said = akit("run", akit.scenario(case()), "-v", "-o", "out", "--export", "markdown", status=0).stdout
    said += akit("show", "-v").stdout + "".join(file.read_text() for file in akit.folder.glob("*/*.[jm]*"))
    said += str(sql(database, "select * from assaykit_store.runs, assaykit_store.trials"))
    for arguments in ([database], [database, "--to", "other"], ["--too", database, "x"], ["--to", "my" + database]):
        said += akit("runs", "copy", *arguments, status=2).stderr
    for storage in (database, {"url": [database]}, {"type": database}):
        said += akit.refusal("suite.yaml", "--config", akit.write("wrong.yaml", {"storage": storage}))
    assert "[REDACTED]" in said
    assert "s3cr3t" not in said


def test_a_bad_url_is_explained_without_quoting_it(postgres):
    right = url_of(postgres.port, "postgres")
    encoded = quote(PASSWORD, safe="")
    faults = {
        right.replace(encoded, PASSWORD): "%40",
        right.replace(encoded, "s3cr3t@s3cr3t"): "%40",
        right.replace(encoded, "s3cr3t%zz"): "%25",
        "postgres://127.0.0.1:s3cr3t": "write it as",
        "host=127.0.0.1 password=s3cr3t": "write it as",
        right + "?pgbouncer=true": "take out `pgbouncer`",
        right.replace("w0rd", "word"): "password authentication failed",
        right + "x": 'database "postgresx" does not exist',
        url_of(free_port(), "postgres"): "Connection refused",
    }
    for url, fault in faults.items():
        with pytest.raises(AssayError, match=fault) as caught:
            Project(bare=True).open_store(url)
        assert "s3cr3t" not in str(caught.value)


def test_supabase_is_reached_by_its_database_url(akit, database):
    file = akit.scenario()
    for storage in ({"type": "supabase", "url": "http://127.0.0.1:1", "anonKey": "key"}, {"type": "supabase"}):
        akit.write("assaykit.yaml", {"storage": storage})
        assert "press Connect" in akit.refusal(file)
    akit.write("assaykit.yaml", {"storage": {"type": "postgres", "url": "${UNSET}"}})
    assert "is not set" in akit.refusal(file)
    for storage in ({"type": "supabase", "url": database}, {"url": database}):
        akit.write("assaykit.yaml", {"storage": storage})
        akit.run(file)
    assert sql(database, "select count(*) from assaykit_store.runs") == [(2,)]


def test_supabase_variables_alone_move_no_store(akit):
    akit.env |= {"SUPABASE_URL": "http://127.0.0.1:1", "SUPABASE_ANON_KEY": "a-key-for-the-app"}
    told = ["press Connect" in akit("run", akit.scenario(), status=0).stderr for _ in range(2)]
    assert (told, akit.store.exists()) == ([True, False], True)


def test_a_missing_extra_names_its_install_command(akit):
    akit.write("hidden/psycopg.py", "raise ImportError")
    akit.write("assaykit.yaml", {"storage": {"url": "postgres://127.0.0.1:1/db"}})
    assert 'pip install ".[postgres]"' in akit.refusal(akit.scenario(), env={"PYTHONPATH": "hidden"})
