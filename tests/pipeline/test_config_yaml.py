import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from brainrec.errors import SettingError
from brainrec.pipeline.config.syntax import MAX_BYTES, dump_yaml, load_yaml, parse_yaml

texts = st.text(st.characters(exclude_categories=["Cs"]), max_size=8) | st.sampled_from(
    ["010", "no", "null", "~", "", "1e-3", "1:30", "*.edf", "{subject}"]
)
documents = st.dictionaries(
    texts.filter(lambda key: key != "<<"),
    st.recursive(texts | st.none(), lambda inner: st.lists(inner, max_size=3), max_leaves=6),
    max_size=4,
)


def test_scalars_stay_text():
    content = parse_yaml("a: [010, no, 1e-3, 1:30, 2020-01-01, 'null', null]\n010:", "x").content
    assert content == {"a": ["010", "no", "1e-3", "1:30", "2020-01-01", "null", None], "010": None}


@given(documents)
def test_what_is_dumped_is_read_back(content):
    assert parse_yaml(dump_yaml(content), "x").content == content


@given(st.text("ab:-[]{},&*<!?'\"#|> \n\t", max_size=30))
def test_any_text_is_read_or_refused(text):
    try:
        document = parse_yaml(text, "x")
    except SettingError as error:
        assert str(error).startswith("x")
    else:
        assert document.content is None or isinstance(document.content, str | list | dict)


def test_merges_agree_with_pyyaml():
    text = "a: &a {x: p, y: q}\nb: &b {y: r, z: s}\nc: {<<: [*a, *b], x: t}\nd: *b"
    assert parse_yaml(text, "x").content == yaml.safe_load(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    (path := tmp_path / "x.yaml").write_bytes("a: é\r\nb: [1]\r\n".encode(encoding))
    assert load_yaml(path).content == {"a": "é", "b": ["1"]}


def laughs():
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(["a0: &a0 x", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: 'a' is already set on line 1"),
        ("a:\n\tb: 1", "line 2: this is not valid YAML.*not tabs"),
        ("files: *.edf", "line 1.*single quotes"),
        ("a: &a [*a]", "refers to no finished"),
        ("a: !!python/object:os.system x", "tags such as"),
        ("a: 1\n---\nb: 1", "second document"),
        ("a: é".encode("latin-1"), "UTF-8"),
        ("[" * 100_000, "nested deeper than the limit"),
        (f"a: &a {'[' * 15}{']' * 15}\nb: {'[' * 15}*a{']' * 15}", "nested deeper"),
        (laughs(), "limit of 200,000 values"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_refusals(text, message):
    with pytest.raises(SettingError, match=message):
        parse_yaml(text, "x")


def test_a_large_file_is_refused_unparsed(tmp_path):
    (path := tmp_path / "x.yaml").write_bytes(b"[" * (MAX_BYTES + 1))
    with pytest.raises(SettingError, match="larger than 4 MB"):
        load_yaml(path)
