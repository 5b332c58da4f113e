package text_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

func TestLineKeepsOnlyTheWords(t *testing.T) {
	got := text.Line("\x1b[31mno\x1b[0m \x1b]0;title\x07quota\r\n\tfor \u202ecœurs\xff\x00\u009b")
	if want := "no quota for cœurs"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRedactRemovesSecretsAndSignatures(t *testing.T) {
	got := text.Redact(`s3cret at "https://x.example/log?sig=abc&t=1" failed`, "s3cret", "")
	if want := `[redacted] at "https://x.example/log" failed`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestClipCountsCharacters(t *testing.T) {
	if got := text.Clip("éééééé", 5); got != "éé..." {
		t.Errorf("got %q", got)
	}
}

func FuzzLine(f *testing.F) {
	f.Add("\x1b[\x1b[0m2Ja\nb\xc2")
	f.Fuzz(func(t *testing.T, s string) {
		line := text.Line(s)
		if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) || text.Line(line) != line {
			t.Fatalf("%q gives %q", s, line)
		}
	})
}

func TestDurationLeavesOutTrailingZeros(t *testing.T) {
	for _, want := range []string{"1h", "1h30m", "10m", "1m10s", "1h0m5s", "20s", "0s", "500ms"} {
		d, _ := time.ParseDuration(want)
		if got := text.Duration(d); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAMeasuredTimeLosesItsNeedlessPrecision(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0s", 1600 * time.Millisecond: "2s", 3 * time.Minute: "3m", 190 * time.Second: "3m10s",
		time.Hour + 40*time.Second: "1h", 125*time.Minute + 40*time.Second: "2h5m",
	} {
		if got := text.Elapsed(d); got != want {
			t.Errorf("%v is written as %s, want %s", d, got, want)
		}
	}
}

func TestAShellReadsAQuotedWordAsItWas(t *testing.T) {
	for _, word := range []string{"class-1", "Stat 101", "it's $HOME `and` \"*\"", ""} {
		out, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '<%s>' "+text.ShellWord(word)).Output()
		if string(out) != "<"+word+">" {
			t.Errorf("%q becomes %s, %v", word, out, err)
		}
	}
}
