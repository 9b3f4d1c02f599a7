import pytest

from driftlab_base import InputError
from simulate import read_runtimes

TIMES = [1858, 912, 12004, 0]


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (file := tmp_path / "runs.csv").write_bytes(text.encode())
        found = read_runtimes(file, **options)
        return found.times.tolist(), found.finished.tolist()

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "1858\n912\n12004\n0",
        "\ufeffT\r\n1858\r\n\r\n912\r\n12004\r\n0\r\n",
        "hitting time\r1858\r912\r12004\r0\r",
        "1858,912,12004,0\n",
        "1858 912 12004 0",
        "1.858e+03\n9.12e2\n1.200400000000000000e+04\n0.0\n",
        "# seed runtime\n7 1858\n8 912\n9 12004\n3 0\n",
        "1,1858\n2,912\n3,12004\n4,0\n",
        ",0\n0,1858\n1,912\n2,12004\n3,0\n",
        '"x"\n"1" 1858\n"2" 912\n"3" 12004\n"4" 0\n',
        "Runtimes\n\nRun;Iterations;Time (s)\n1;1.858;0,5\n2;912;0,25\n3;12.004;3\n4;0;0\n",
        "runtime\n1,858\n912\n12,004\n0\n",
        'run,runtime\n1,"1,858"\n2,912\n3,"12,004"\n4,0\n,\nMean,3693.5\n',
        "runtime\n1 858\n912\n12\u202f004\n0\n",
        "runtime\n1858,0\n912,0\n12004,0\n0,0\n",
        "n,1000\nseed,steps\n5,1858\n5,912\nseed,steps\n5,12004\n5,0\n",
        "max_steps\tnumIterations\n99999\t1858\n99999\t912\n99999\t12004\n99999\t0\n",
        "run,evaluations\n1,1859\n2,913\n3,12005\n4,1\n",
        "evals,generations,seconds\n1859,1858,1\n913,912,1\n12005,12004,2\n1,0,0\n",
        "| run | T |\n|---|---|\n| 1 | 1858 |\n| 2 | 912 |\n| 3 | 12004 |\n| 4 | 0 |\n",
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text) == (TIMES, [True] * 4)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("T\n5\n>100\n7", {}),
        ("5\n100+\n7", {}),
        ("T,censored\n5,0\n100,1\n7,0", {}),
        ("Success;T\nTRUE;5\nFALSE;100\nTRUE;7", {}),
        ("T,timed_out\n5,\n100,yes\n7,", {}),
        ("T,status\n5,solved\n100,timeout\n7,solved", {}),
        ("5\n100\n7", {"max_steps": 100}),
        ("inf\n5\n7", {"max_steps": 100}),
        ("T\ntimeout\n5\n7", {"max_steps": 100}),
        ("timeout\n5\n7", {"max_steps": 100}),
        ("run,T\n1,5\n2,\n3,7", {"max_steps": 100}),
        ('T\n5\n""\n7', {"max_steps": 100}),
        ("T\n5\n#N/A\n7", {"max_steps": 100}),
        ("T\n5\n-1\n7", {"max_steps": 100}),
        ("T\n16\n301\n22", {"max_steps": 301, "per_iteration": 3}),
    ],
)
def test_censored_runs(read, text, options):
    assert sorted(zip(*read(text, **options), strict=True)) == [(5, True), (7, True), (100, False)]


def test_choices(read):
    assert read("a,b\n5,7\n6,9", column="B")[0] == read("5,7\n3,9", column=2)[0] == [7, 9]
    assert read("evals\n5\n6", unit="iterations")[0] == [5, 6]
    assert read("5\n6", unit="evaluations")[0] == [4, 5]
    sweep = "algorithm,n,alpha,T\nRLS_PD,10,0.5,1\nRLS_PD,20,0.50,2\nEA,20,0.5,3\nRLS_PD,20,0.3,4"
    assert read(sweep, select={"algorithm": "rls-pd", "n": 20, "alpha": "1/2"})[0] == [2]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "holds no runtimes"),
        ("T\n", {}, "holds no runtimes"),
        ("T\n5\nabc\n7", {}, "line 3: 'abc' is not a runtime"),
        ("5\n6\nabc\n7", {}, "line 3: 'abc' is not a runtime"),
        ("5\n6\nsteps\n7", {}, "line 3: 'steps' is not a runtime"),
        ("T\n5\n#DIV/0!", {}, "line 3: '#DIV/0!' is not a runtime"),
        ("T\n5\n-3", {}, "line 3: '-3' is not a runtime"),
        ("T\n5\n2.5", {}, "line 3: 2.5 is not a whole number"),
        ("time\n1.858\n2.113", {}, "line 2: 1.858 is not a whole number"),
        ("T\n5\n1e99", {}, "line 3"),
        ("T\n5\n1.000", {}, "line 3: 1.000 may be 1 or 1000"),
        ("T\n5\nNaN", {}, "line 3: 'NaN' looks like a run that was cut off"),
        ("a,b\n5,7\n9,9", {}, "columns a, b: say with --column"),
        ("seconds\n5\n7", {}, "say with --column"),
        ("1,858\n912\n2,004", {}, "line 2: it has 1 cells, not 2"),
        ("a,b\n5,7", {"column": "c"}, "no column c"),
        ("T,status\n5,1\n7,0", {}, "does not say whether the run finished"),
        ("evals\n5\n0", {}, "line 3: 0 evaluations are not 1 [+] T"),
        ("n,T\n10,5", {"select": {"n": 20}}, "no row has 20; the file has 10"),
        ("T\0\n\0005", {}, "not UTF-8"),
    ],
)
def test_what_is_unclear_is_refused(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)
