import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brainrec.errors import BrainrecError
from brainrec.io import read_trials
from tests.io import known
from tests.io.known import CLASSES, EPOCH_S, TRIALS, assert_same, save

CSV = "onset,trial_type\n" + "".join(f"{onset},{text}\n" for onset, text in TRIALS)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return save(tmp_path_factory.mktemp("tables"), known.with_trigger(known.pulses()))


def read(recording, content, option="events", **options):
    options[option] = save(recording.parent, content, "table.csv")
    return read_trials(recording, epoch_s=EPOCH_S, **options)


SAVED = {
    "plain": CSV,
    "byte order mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "CR only": CSV.replace("\n", "\r"),
    "semicolons and decimal commas": "sep=;\n" + CSV.replace(",", ";").replace(".", ","),
    "tabs": CSV.replace(",", "\t"),
    "title and empty rows": "Study 4, session 1\n,\n" + CSV.replace("\n", ",\n,,\n"),
    "typed headings": CSV.replace("onset,trial_type", " Onset (s) , Trial Type"),
    "no-break spaces": CSV.replace(" ", "\xa0", 3),
    "milliseconds": "onset_ms,label\n" + "".join(f"{s * 1000:.0f},{t}\n" for s, t in TRIALS),
    "unsorted": "item,onset\n" + "".join(f'"{t}",{s}\n' for s, t in reversed(TRIALS)),
    "open quotation mark": CSV.replace(",", "\t").replace("\n", '\n0.01\t"oops\n', 1),
    "missing values": CSV + "n/a,missed\n0.1,n/a\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_events_tables_as_spreadsheets_save_them(recording, form):
    assert_same(read(recording, SAVED[form]))


def test_labels_stay_text(recording):
    content = CSV.replace(CLASSES[0], "010").replace(CLASSES[1], "10").replace(CLASSES[2], "NA")
    assert set(read(recording, content, labels="*").labels) == {"010", "10", "NA"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CSV.replace("\n", '\n0.01,"oops\n', 1), "line 2: a quotation mark"),
        (CSV + "soon,x\n", "line 26: onset is 'soon'"),
        (CSV + "1,2,x\n", "line 26 has 3 cells"),
        ("onset;label\n1,250;a\n2,500;b\n", "decimals or thousands"),
        ("onset,label\n1250,a\n2500,b\n", "onset_ms"),
        (CSV.replace("onset", "when"), "no heading row with an 'onset'"),
        ("onset,correct\n1,1\n2,0\n", "label_column"),
        (CSV.encode("utf-16"), "table_encoding"),
    ],
)
def test_unclear_tables_are_refused_with_the_cause(recording, content, cause):
    with pytest.raises(BrainrecError, match=f"table.csv.*{cause}"):
        read(recording, content)


def test_another_encoding_can_be_stated(recording):
    assert_same(read(recording, CSV.encode("utf-16"), table_encoding="utf-16"))


@pytest.mark.parametrize("row", ["{0},{1}", "{0}.0,{1}", "{0}E+00,{1}"])
@pytest.mark.parametrize("heading", ["code,class", "Trigger,Satz", "stored,sentence"])
def test_label_tables(recording, heading, row):
    lines = [heading, *(row.format(*pair) for pair in known.CODES.items()), "9,Never shown"]
    trials = read(recording, "\n".join(lines), "labels")
    assert_same(trials)
    assert any("'9'" in notice for notice in trials.notices)


@pytest.mark.parametrize(
    ("last", "cause"), [("3,c", "line 4: '3' is 'c' here"), ("#REF!,c", "no label '#REF!'")]
)
def test_slips_in_a_label_table_are_refused(recording, last, cause):
    with pytest.raises(BrainrecError, match=cause):
        read(recording, f"code,class\n3,a\n4,b\n{last}", "labels")


def test_accents_are_one_class_however_they_are_composed(recording):
    assert set(read(recording, "code,class\n3,caf\xe9\n4,cafe\u0301", "labels").labels) == {"café"}


def test_word_tables_give_timings_and_durations(recording):
    content = "code,word,start_ms,end_ms\n3,b,300,500\n3,a,0,250\n4,c,0,400\n5,d,100,700\n"
    trials = read(recording, content, "words", labels=known.CODES)
    assert trials.words[CLASSES[0]].ravel() == pytest.approx([0, 0.25, 0.3, 0.2])
    assert trials.durations_s[trials.labels == CLASSES[2]] == pytest.approx(0.7)
    with pytest.raises(BrainrecError, match="no words for 'She sang"):
        read(recording, content.replace("5,d", "6,d"), "words", labels=known.CODES)


@pytest.mark.parametrize(("last", "words"), [(",Total:,0.4,1.45", 1), ("5,total,0.8,0.2", 2)])
def test_a_row_of_totals_is_no_word_though_a_word_may_be_total(recording, last, words):
    content = "code,word,onset,duration\n3,b,0.3,0.2\n3,a,0,0.25\n4,c,0,0.4\n5,d,0.1,0.6\n"
    trials = read(recording, content + last, "words", labels=known.CODES)
    assert [len(trials.words[name]) for name in CLASSES[:3]] == [2, 1, words]


@settings(max_examples=200)
@given(
    st.sampled_from(["events", "labels", "words"]),
    st.sampled_from(["", "onset,label,duration\n", "onset\tcode\tclass\n"]),
    st.text('"\t,;\n\r 345.e-#a\0*[', max_size=30),
)
def test_any_text_gives_trials_or_a_refusal(recording, option, heading, body):
    try:
        trials = read(recording, heading + body, option)
    except BrainrecError as error:
        assert "table.csv" in str(error) or "study.edf" in str(error)
    else:
        assert len(trials) == known.count(trials, "kept")
