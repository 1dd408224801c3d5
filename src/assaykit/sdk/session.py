"""A run from its start, or from where it stopped, to its report."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from assaykit.core.comparison import Comparison, Gate
from assaykit.core.errors import AssayError, Interrupted
from assaykit.core.generated import Generated
from assaykit.core.interface import way_to_set
from assaykit.core.run import Run, Setup, Spend
from assaykit.core.settings import Options, cluster_in
from assaykit.detect.masking import Scrubber
from assaykit.engine.attempt import Attempt
from assaykit.engine.execute import execute
from assaykit.engine.pool import Watcher
from assaykit.engine.recorder import Destination, Update
from assaykit.reports.report import Report
from assaykit.sdk import provenance
from assaykit.sdk.exports import Exporter
from assaykit.sdk.opening import from_root, new_run, resolved
from assaykit.sdk.planning.planner import Planner
from assaykit.sdk.project import Project, user_cache_folder
from assaykit.sdk.resuming import caught_up, refuse_changes, reopened
from assaykit.sdk.supplied import Supplied
from assaykit.store.memory import MemoryStore
from assaykit.store.rescue import Rescue
from assaykit.store.store import Store
from assaykit.targets.fleet import Fleet
from assaykit.targets.meter import Meter

if TYPE_CHECKING:
    from assaykit.sdk.comparisons.gating import Gatekeeper

_NOTHING = Supplied()


class Session:
    """Make one with `start` or `resume`; neither makes a call. Then `connect` and `execute` it, inside `with`."""

    def __init__(
        self,
        project: Project,
        options: Options,
        supplied: Supplied,
        earlier: Run | None = None,
        retry_errors: bool = False,
        save: bool = True,
        gated: bool = True,
    ) -> None:
        self._project = project
        self._supplied = supplied
        self._reruns: Session | None = None
        self._retry_errors = retry_errors
        self._resumed = earlier is not None
        self._fleet: Fleet | None = None
        self._workers = ExitStack()  # a cluster's, while the run has them
        self._attempt: Callable[..., Attempt] = Attempt
        planner: Planner
        made = supplied.generated
        if options.rescores:
            from assaykit.sdk.rescoring import Replanner

            planner = Replanner(project, options, supplied)
            self._attempt, gated = planner.originals.attempt, False
            made = planner.heritage
        else:
            planner = Planner(project, options, supplied)
        self.plan = planner.plan
        self.exporter = Exporter(project, options)
        self.notices = planner.notices + (project.store_notices if save else [])
        self._gatekeeper: Gatekeeper | None = None
        if gated and (options.asks_for_baseline or (project.config.ci and save)):
            from assaykit.sdk.comparisons import gating

            self._gatekeeper = gating.Gatekeeper(project, options, planner.columns, earlier)
            self.notices += self._gatekeeper.notices
        elif gated and options.threshold is not None:
            self.notices.append(f"{way_to_set('threshold')} not applied: it is for {way_to_set('baseline')}")
        setup = Setup(
            options=options,
            planned=planner.planned,
            fingerprints=planner.fingerprints,
            evaluators=planner.evaluators,
            models=planner.models,
            settings=planner.settings,
            git=earlier.setup.git if earlier else provenance.git_state(project.root) if save else None,
            environment=earlier.setup.environment if earlier else provenance.environment(),
            apps=planner.apps,
            variants=tuple(planner.variants),
            columns=planner.columns,
            parent=options.rescores,
            facts=made.facts if made else {},
            controls=made.controls if made else (),
            is_gated=bool(self._gatekeeper and self._gatekeeper.has_baselines),
        )
        setup = Scrubber(self.plan.secrets)(setup)
        if earlier:
            with project.existing_store() as store:
                refuse_changes(earlier, setup, store)
            self.run = replace(earlier, setup=setup)
        else:
            self.run = new_run(project, setup, tuple(planner.notes), made, planner.kinds)
        if options.cache and not save:
            raise AssayError(
                "the cache is kept in the store, so it cannot be used in a run that is not saved; "
                "save it, or leave the cache out"
            )
        self.store = project.open_store() if save else MemoryStore(self.run)

    @classmethod
    def start(cls, options: Options, supplied: Supplied = _NOTHING, save: bool = True) -> Self:
        project = Project(options.config)
        return cls(project, resolved(options, supplied, project), supplied, save=save)

    @classmethod
    def rescore(cls, reference: str, options: Options, supplied: Supplied = _NOTHING, save: bool = True) -> Self:
        """A new run that grades a stored run's traces, with the checks in `options.paths` or else in its own files."""
        from assaykit.sdk.rescoring import options_for

        project = Project(options.config)
        options = from_root(options_for(reference, options, project, supplied), project)
        return cls(project, options, supplied, save=save)

    @classmethod
    def resume(
        cls, reference: str, changes: Options, retry_errors: bool = False, supplied: Supplied = _NOTHING
    ) -> Self:
        """`changes` may alter how the rest is run, such as its budget, but not what is run."""
        project, options, supplied, earlier = reopened(reference, changes, supplied)
        return cls(project, options, supplied, earlier, retry_errors)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._workers.close()
        if isinstance(self.store, Store):
            self.store.close()

    def connect(self) -> None:
        """Load local models and set up clients, then record that the run is under way."""
        store, run = self.store, self.run
        meter = Meter(run.progress.spend, self.plan.budget_usd)
        self._fleet = self._new_fleet(meter)
        self.exporter.prepare()
        if isinstance(store, MemoryStore):
            self._destination = Destination(store, "", Rescue(run.id, []))
            return
        rescue = Rescue(run.id, [store.folder, user_cache_folder()])
        owner = (
            store.claim(run.id, run.setup)
            if self._resumed
            else store.create(run, self._storable(self._supplied.generated))
        )
        self._destination = Destination(store, owner, rescue)
        if self._resumed:
            self.run = caught_up(run, store, owner, rescue)
            meter.spend = self.run.progress.spend

    async def execute(self, tell: Callable[[Update], None] = lambda _: None, watcher: Watcher | None = None) -> None:
        keeper, store = self._gatekeeper, self.store
        with self._workers:  # which reruns may need next
            await self._carry_out(tell, watcher)
            if not (keeper and keeper.has_baselines and (run := store.run(self.run.id)).progress.status == "complete"):
                return
            with store.concluding(run.id) if isinstance(store, Store) else nullcontext():
                gate, comparison = keeper.judge(store, run, self.plan)
                store.conclude(run.id, gate, comparison)
        if run.setup.options.confirm and (comparison.totals["worse"] or comparison.totals["better"]):
            await self._confirm(run, gate, comparison)

    async def _carry_out(self, tell: Callable[[Update], None], watcher: Watcher | None) -> None:
        assert self._fleet
        await execute(
            self.run, self.plan, self._fleet, self._destination, tell, watcher, self._retry_errors, self._attempt
        )

    def progress(self, verbose: bool) -> Callable[[Update], None]:
        """What shows it to a person."""
        from assaykit.sdk.live import LiveProgress

        return LiveProgress(self.run, verbose)

    def interrupt(self) -> None:
        """Call this on the event loop's thread."""
        assert self._fleet
        self._fleet.meter.stop(Interrupted("interrupted"))
        if self._reruns:
            self._reruns.interrupt()

    @property
    def generated(self) -> Generated | None:
        return self._supplied.generated

    @property
    def can_be_resumed(self) -> bool:
        """Generated cases are not stored under redaction."""
        return not (self.generated and self._is_private)

    @property
    def _is_private(self) -> bool:
        return any(cast.redaction for cast in self.plan.casts)

    def report(self) -> Report:
        return Report(self.store, self.run.id)

    def _new_fleet(self, meter: Meter) -> Fleet:
        plan, address = self.plan, cluster_in(self.run.setup.options.cluster)
        if not address:
            return Fleet(plan.models, plan.concurrency, meter)
        from assaykit.sdk.clustering import fleet_on

        return self._workers.enter_context(fleet_on(self._project, plan, address, meter))

    def _storable(self, generated: Generated | None) -> Generated | None:
        return None if self._is_private else Scrubber(self.plan.secrets)(generated)

    async def _confirm(self, run: Run, gate: Gate, comparison: Comparison) -> None:
        """Run the cases that changed again, as a run of their own, so that no figure of this one takes them in."""
        from assaykit.sdk.comparisons import confirming

        options = confirming.options_for(run, comparison)
        # What the writing cost is in this run's figures already.
        supplied = self._supplied._replace(generated=self.generated and replace(self.generated, spend=Spend()))
        try:
            reruns = Session(self._project, options, supplied, save=isinstance(self.store, Store), gated=False)
            with reruns:
                reruns.run = replace(reruns.run, kind="confirm", setup=replace(reruns.run.setup, parent=run.id))
                reruns.connect()
                self._reruns = reruns
                await reruns.execute()
                comparison, note = confirming.labelled(comparison, reruns.store, reruns.run.id)
        except AssayError as error:
            note = f"the changed cases could not be run again: {error}"
        self.store.conclude(run.id, replace(gate, notes=(*gate.notes, note)), comparison)
