"""Every call of `Library` that `test_lifetime.py` leaves out. Kafka's tests run these too."""

import pytest

from sameframe import InputError, Library, LibraryError
from tests.pictures import encoded
from tests.test_lifetime import Story, answer


@pytest.fixture
def story(library, site):
    return Story(library, site)


class TestEitherBackend:
    def test_find_sees_an_upload_at_once_and_not_after_its_removal(self, story, tmp_path):
        (file := tmp_path / "query.jpg").write_bytes(encoded(picture := story.art()))
        assert story.library.find(file) == []
        story.send(story.upload("a", picture))
        assert [(m.video_id, m.relation) for m in story.library.find(file)] == [
            (story["a"], "duplicate")
        ]
        story.library.remove(story["a"])
        assert story.library.find(file) == []

    def test_status_and_verdicts_count_what_came(self, story):
        before, picture = story.library.status(), story.art()
        story.send(story.upload("a", picture), story.upload("b", picture))
        after = story.library.status()
        assert (after.videos - before.videos, after.duplicate - before.duplicate) == (2, 1)
        listed = {verdict.video_id: answer(verdict) for verdict in story.library.verdicts()}
        assert (listed[story["a"]], listed[story["b"]]) == ("unique", story["a"])
        assert story.library.verdict("never sent") is None

    def test_corrections_give_only_their_own_revisions(self, story):
        picture, library = story.art(), story.library
        story.send(story.upload("a", picture), story.upload("b", picture))
        assert [v.video_id for v in library.not_duplicate(story["b"])] == [story["b"]]
        assert library.verdict(story["b"]).duplicate_of is None
        library.duplicate(story["b"], story["a"])
        library.make_original(story["b"])
        assert story.now("a", "b") == ["b", "unique"]
        with pytest.raises(InputError, match="there is no video never sent"):
            library.block("never sent")

    def test_a_policy_is_tried_and_then_applied(self, story):
        picture, library = story.art(), story.library
        story.send(story.upload("a", picture), story.upload("b", picture))
        first, count = library.policy(), len(library.policies())
        [report] = library.replay(first)
        assert (report.duplicates, report.restored.count) == (library.status().duplicate, 0)
        assert story["b"] in {v.video_id for v in library.replay_verdicts(3) if v.duplicate_of}
        library.apply(3)
        assert (library.policy().tolerance, len(library.policies())) == (3, count + 1)
        library.apply(first)

    def test_tune_reads_the_corrections(self, story):
        picture, before = story.art(), story.library.tune()
        story.send(story.upload("a", picture), story.upload("b", picture))
        story.library.not_duplicate(story["b"])
        assert story.library.tune().corrections == before.corrections + 1

    @pytest.mark.parametrize("how", ["backup", "rebuild"])
    def test_a_copy_in_a_new_folder_has_the_verdicts(self, story, tmp_path, how):
        picture = story.art()
        story.send(story.upload("a", picture), story.upload("b", picture))
        getattr(story.library, how)(into=tmp_path / "new")
        with Library(tmp_path / "new", create=False) as copy:
            assert copy.verdict(story["b"]) == story.library.verdict(story["b"])


def test_a_closed_library_says_so(tmp_path):
    with Library(tmp_path) as library:
        pass
    with pytest.raises(LibraryError, match="not open"):
        library.status()
