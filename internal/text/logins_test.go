package text_test

import (
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

func TestAURLLosesItsUserAndPasswordWhateverTheyHold(t *testing.T) {
	for _, login := range []string{
		"oauth2:hunter2", "glpat-t0ken", "t0k.en", "ab/cd+ef==", ":hunter2", "al@example.org:hunter2", "al:p%40ss",
		"al:p@s/s", "al:12/34", "al:p?s#s", `al:p"s's\`, "al:pä$$:(x)", "al:correct horse battery", "a.l:p/s",
	} {
		for _, scheme := range []string{"git::https", "ssh", "postgres"} {
			got := text.Redact(`from "` + scheme + "://" + login + `@git.example/m.git": ask al@example.org`)
			if want := `from "` + scheme + `://git.example/m.git": ask al@example.org`; got != want {
				t.Errorf("%s leaves %s", login, got)
			}
		}
	}
	for in, want := range map[string]string{
		"https://a.example/to/https://al:pw@b.example": "https://a.example/to/https://b.example",
		"from https://oauth2:hunt...":                  "from https://",
		"from https://glpat-t0k...":                    "from https://",
	} {
		if got := text.WithoutLogins(in); got != want {
			t.Errorf("%s leaves %s", in, got)
		}
	}
}

func TestAURLWithNoLoginStaysAsItIs(t *testing.T) {
	for _, s := range []string{
		"https://registry.example/m@v1", "http://127.0.0.1:8080: refused, ask al@example.org", "http://[::1]:80/x",
		"https://git.example: timeout, ask al@example.org", "file:///srv/m@2", "https://git.example/a/lo...",
	} {
		if got := text.WithoutLogins(s); got != s {
			t.Errorf("%s becomes %s", s, got)
		}
	}
}

func TestALoginIsRemovedFromJSONWithinItsOwnString(t *testing.T) {
	got := text.JSONWithoutLogins([]byte(`{"a":"https://host","b":"al@x","c":"\"https://al:p\"\u0026@host\""}`))
	if want := `{"a":"https://host","b":"al@x","c":"\"https://host\""}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}
