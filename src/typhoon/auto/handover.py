"""Keeps track of which model serves while a search runs, and reports on that one at its end."""

import logging
from dataclasses import replace

from typhoon.auto import sheets
from typhoon.auto.candidates import Candidate
from typhoon.auto.earlier_model import remove_unused_answers, write_answers
from typhoon.auto.next_steps import next_steps
from typhoon.auto.page import render_page
from typhoon.auto.publishing import NewModel
from typhoon.auto.results import AutoResult, candidate_table, pool_verdict
from typhoon.auto.search_folder import CHECK_LABELS, LABEL_NEXT, PAGE, SHEETS, SearchFolder
from typhoon.auto.state import SearchState
from typhoon.auto.succession import Succession
from typhoon.auto.suggestions import Suggestions
from typhoon.auto.your_labels import YOUR_LABEL
from typhoon.errors import InputError
from typhoon.inference.manifest import Manifest
from typhoon.outputs import Writer
from typhoon.tables.writing import table_writer

log = logging.getLogger(__name__)

TAKEOVER = "A new model serves already, and the search goes on to improve it."


class Handover:
    def __init__(
        self,
        state: SearchState,
        candidates: list[Candidate],
        folder: SearchFolder,
        succession: Succession | None,
    ) -> None:
        self.state = state
        self.candidates = candidates
        self.folder = folder
        self.succession = succession
        self.serving: tuple[NewModel, Manifest] | None = None  # once a model of this search serves
        self._latest: NewModel | None = None
        self._reason_to_stay = "no candidate of this search has finished"
        self._has_replaced = False

    @property
    def outcome(self) -> str:
        """Say which model serves."""
        if self._has_replaced:
            return (
                f"The new model serves. The one before it is in {self.folder.previous}, and "
                "typhoon-auto --restore with the same --out brings it back."
            )
        if self.succession is None:
            return "The new model serves." if self.serving else "There is no model yet."
        if self.serving:
            return "The same model serves as before, as this search found nothing to add to it."
        return (
            f"The earlier model goes on serving, as {self._reason_to_stay}. The same command goes on with "
            "this search, and another --out gives its model a folder of its own."
        )

    def offer_blend(self) -> NewModel:
        """Blend the finished candidates, and let that model serve if it has earned its place."""
        state = self.state
        if self._latest is None or len(self._latest.fitted) < len(state.fits):
            self._latest = NewModel.fit(state, self.candidates, self._latest)
        model = self._latest

        if self.succession and not self.serving:
            reason = self.succession.reason_to_stay(state, model.estimate)
            if reason:
                self._reason_to_stay = reason
                return model

        manifest = model.manifest(state, self.succession.earlier.origin.rounds if self.succession else [])
        if self.serving and self.serving[0] is model and self.serving[1].warnings == manifest.warnings:
            return model

        draft = self.folder.new_draft()
        model.write(state, manifest, draft, unchanged=self.folder.serving if self.serving else None)
        write_answers(self.folder, draft, model.estimate)
        replaces_earlier = not self._has_replaced and self._differs_from_earlier(manifest)
        if replaces_earlier:
            self.folder.keep_as_previous()
        self.folder.install(draft)
        if replaces_earlier:
            log.info(TAKEOVER)
        self.serving = model, manifest
        self._has_replaced |= replaces_earlier
        remove_unused_answers(self.folder)
        return model

    def _differs_from_earlier(self, manifest: Manifest) -> bool:
        if self.succession is None:
            return False
        earlier = self.succession.earlier
        return earlier.origin.search_key != self.state.key or earlier.manifest.members != manifest.members

    def result(self) -> AutoResult:
        """Describe the model that serves."""
        if self.serving:
            model, manifest = self.serving
            origin = manifest.origin
        else:
            assert self.succession is not None
            model = None
            manifest = self.succession.earlier.manifest
            origin = self.succession.earlier.origin
        assert origin is not None

        return AutoResult(
            folder=self.folder.path,
            model_folder=self.folder.model_folder(),
            metric=self.state.data.adapter.metric,
            accuracy=origin.expected,
            interval=origin.interval,
            no_figure_reason=origin.no_figure_reason,
            unseen_share=origin.unseen_share,
            members=[member.name for member in manifest.members],
            is_new=model is not None,
            outcome=self.outcome,
            candidates=candidate_table(self.state, self.candidates, model),
            pool_verdict=pool_verdict(self.state, model) if model else "",
            warnings=manifest.warnings,
            rounds=origin.rounds,
            next_steps=[],
        )

    def write_reports(self) -> AutoResult:
        """Write the page and the sheets. One that cannot be written costs only itself.

        Where the earlier model stays, so do its page and sheets. Only a sheet that is gone is made anew.
        """
        result = self.result()
        state = self.state
        data = state.data
        model = self.serving[0] if self.serving else self._latest
        present = {file.stem for file in self.folder.sheets()}
        stems = [stem for stem in SHEETS if self.serving or stem not in present]
        if model is None or not stems:
            return result

        suggestions = Suggestions.of(state, model)
        tables = {
            LABEL_NEXT: sheets.label_next(state, model, suggestions.to_label),
            CHECK_LABELS: sheets.check_labels(model.estimate, suggestions.to_check),
        }
        writers: dict[str, Writer] = {}
        for stem in stems:
            file = self.folder.path / (stem + self.folder.sheet_suffix)
            header, rows = tables[stem]
            choices = {YOUR_LABEL: data.classes}
            writers[file.name] = table_writer(
                file, header, rows, data.sheet.table.dialect, shorten=True, choices=choices
            )
        if self.serving:
            result = replace(
                result, next_steps=next_steps(state, model, suggestions, self.folder.sheet_suffix)
            )
            page = render_page(result, model.estimate, suggestions)
            writers[PAGE] = lambda draft: draft.write_text(page, "utf-8")

        warnings = list(result.warnings)
        for name, writer in writers.items():
            try:
                self.folder.outputs().write({name: writer})
            except (InputError, OSError) as error:
                warnings.append(f"{name} was not written. {error}")
        return replace(result, warnings=warnings)
