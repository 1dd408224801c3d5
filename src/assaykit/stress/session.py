"""A load test as a run: planned, stored, reported and held to its baseline like any other."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from assaykit.core.errors import AssayError
from assaykit.core.interface import way_to_set
from assaykit.core.load import Load, Shape
from assaykit.core.run import STRESS
from assaykit.core.script import Driver
from assaykit.core.settings import Options, StressBlock, cluster_in
from assaykit.core.suite import Case, Suite
from assaykit.core.text import counted
from assaykit.engine.pool import Watcher
from assaykit.engine.recorder import Update
from assaykit.sdk.opening import resolved
from assaykit.sdk.planning.loading import load_suites
from assaykit.sdk.project import Project
from assaykit.sdk.session import Session
from assaykit.sdk.supplied import Supplied
from assaykit.store.memory import MemoryStore
from assaykit.stress.conductor import Conductor, Play
from assaykit.stress.generator import Generator, Share
from assaykit.stress.recording import LoadRecorder
from assaykit.stress.shape import described, settled, shape_of
from assaykit.targets.fleet import Fleet
from assaykit.targets.meter import Meter


class LoadSession(Session):
    def __init__(self, options: Options, asked: StressBlock, supplied: Supplied, save: bool = True) -> None:
        project = Project(options.config)
        options = resolved(options, supplied, project)
        has_target = supplied.target is not None
        suites, notices = (supplied.suites, []) if supplied.suites else load_suites(project, options, has_target)
        suite, left_out = _sendable(_only(suites, options))
        block = settled(asked, suite.stress)
        shape = shape_of(block, suite.thresholds, options.min_pass_rate)
        # Under a name of its own, it has its own baseline and trend.
        suite = replace(suite, name=f"{suite.name} (load)", thresholds=None)
        options = replace(options, timeout_ms=block.timeout, min_pass_rate=None)
        super().__init__(project, options, supplied._replace(suites=[suite]), save=save)
        self.load = Load(shape)
        self.notices += notices + left_out
        setup, progress = self.run.setup, self.run.progress
        self.run = replace(
            self.run,
            kind=STRESS,
            setup=replace(setup, facts={"load": described(shape)}),
            progress=replace(progress, notes=(*progress.notes, *left_out)),
        )
        if not save:
            self.store = MemoryStore(self.run)
        try:
            self._refuse_what_cannot_be_measured(shape, options)
        except AssayError:
            self.__exit__()
            raise

    def progress(self, verbose: bool) -> Callable[[Update], None]:
        from assaykit.stress.live import LiveLoad

        return LiveLoad(self.load)

    def _new_fleet(self, meter: Meter) -> Fleet:
        """The judges' calls are made here, also when a cluster sends the load."""
        plan, shape = self.plan, self.load.shape
        fleet = Fleet(plan.models, None, meter)
        if address := cluster_in(self.run.setup.options.cluster):
            from assaykit.sdk.clustering import open_cluster

            limits = [cast.model.most_calls for cast in plan.casts if cast.model.most_calls]
            most = min([max(stage.concurrency for stage in shape.stages), *limits])  # any more would be idle
            cluster = self._workers.enter_context(open_cluster(self._project, plan, address, most))
            from assaykit.stress.spreading import Spread  # which imports Ray, now known to be there

            self._play: Play = Spread(cluster, plan, self.load, fleet).play
        else:
            bare = fleet.bared()
            self._play = lambda stages, at_s, seq: Generator(plan, shape, bare, Share(), seq).play(stages, at_s)
        return fleet

    async def _carry_out(self, tell: Callable[[Update], None], watcher: Watcher | None) -> None:
        assert self._fleet
        recorder = LoadRecorder(self.run, self.plan, self._fleet, self._destination, tell, self.load)
        try:
            await Conductor(self.load, self._fleet, recorder, self._play).run()
        finally:
            await recorder.close()

    def _refuse_what_cannot_be_measured(self, shape: Shape, options: Options) -> None:
        """Your own target may stream unasked."""
        needy = [each for each in shape.objectives if each.measure in ("ttft", "ttfa", "itl")]
        if needy and not options.stream and not any(cast.model.app for cast in self.plan.casts):
            raise AssayError(f"`{needy[0]}` is measured on streamed replies; give {way_to_set('stream')}")


def _only(suites: Sequence[Suite], options: Options) -> Suite:
    if len({suite.file for suite in suites}) > 1:
        raise AssayError("a load test sends one scenario; name one file")
    if suites[1:] or options.models:
        raise AssayError("a load test has one target, not variants; test each in turn, and `akit compare` the runs")
    return suites[0]


def _sendable(suite: Suite) -> tuple[Suite, list[str]]:
    """Without the cases that would not load the target, and a note of those."""
    cases = tuple(filter(_is_sendable, suite.cases))
    kept = replace(suite, cases=cases, series=tuple(each for each in suite.series if _is_sendable(each.example)))
    why = "skipped, recorded or played by a simulated user"
    if not kept.size:
        raise AssayError(f"every case of {suite.file} is {why}, so there is no load to send; add one with a `prompt`")
    return kept, [f"left out as {why}: {counted(suite.size - kept.size, 'case')}"] * (kept.size < suite.size)


def _is_sendable(case: Case) -> bool:
    """A simulated user would set the pace, and be paid for."""
    moves = case.script.moves if case.script else []
    is_simulated = any(isinstance(move.inputs, Driver) and move.inputs.needs() for move in moves)
    return not (case.is_skipped or is_simulated) and (case.calls_target or any(move.answerer for move in moves))
