// Package packaging tests what a release holds, with the tools that install it.
//
// The release is built once, from a source archive of the working tree, and only
// for this machine's architecture.
package packaging

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/need"
)

const (
	checkout = "../.."
	version  = "1.2.3"
	timer    = "slurm-tfe-reconcile.timer"
	follower = "slurm-tfe-follower.service"
	service  = "slurm-tfe-reconcile.service"
	prolog   = "/usr/bin/slurm-tfe-prolog"
)

var (
	arch = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]

	// scratch holds all that the tests share.
	scratch string
)

func TestMain(m *testing.M) {
	var err error
	scratch, err = os.MkdirTemp("", "slurm-tfe-packaging-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	// As make does, so that go test alone finds the tools too.
	tools, _ := filepath.Abs(checkout + "/.tools/bin")
	os.Setenv("PATH", tools+":"+os.Getenv("PATH")+":/usr/sbin:/sbin")
	m.Run()
}

// shell returns a script as a command. It knows nothing of the make or the git
// that may have started the tests, nor of the user's settings for git.
func shell(ctx context.Context, dir, script string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-ec", script, "sh"}, args...)...)
	inherited := regexp.MustCompile(`^(GIT_\w+|MAKE\w+|MFLAGS|VERSION|RELEASE|ARCH|ARCHES|DIST|WORK|PREFIX|DESTDIR|` +
		`SYSCONFDIR|ZSHDIR|SOURCE_DATE_EPOCH)=`)
	cmd.Dir = dir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), inherited.MatchString), "LC_ALL=C.UTF-8",
		"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@localhost",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@localhost")
	return cmd
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v:\n%s", cmd.Args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// sh runs a script that must succeed, and returns all that it printed. Its home
// is temporary, as rpm and r10k leave files there.
func sh(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := shell(t.Context(), dir, script, args...)
	cmd.Env = append(cmd.Env, "HOME="+t.TempDir())
	return output(t, cmd)
}

// once returns a function that runs the script in scratch for its first caller,
// and fails every caller if that failed.
func once(script string) func(*testing.T) {
	run := sync.OnceValues(func() ([]byte, error) {
		from, _ := filepath.Abs(checkout)
		return shell(context.Background(), scratch, script, from).CombinedOutput()
	})
	return func(t *testing.T) {
		t.Helper()
		if out, err := run(); err != nil {
			t.Fatalf("%v:\n%s", err, out)
		}
	}
}

var stageSource = once(`mkdir clone
		(cd "$1" && cp -R .gitattributes .gitignore LICENSE Makefile go.mod go.sum \
			cmd internal packaging scripts "$OLDPWD/clone")
		cd clone
		git init -q && git add -A && git commit -qm release && git tag -am release v` + version + `
		make source DIST=../dist
		cd ..
		tar -xzf dist/slurm-tfe-` + version + `.tar.gz
		make -C slurm-tfe-` + version + ` stage puppet-module DIST=../dist`)

var buildPackages = once(`cd slurm-tfe-` + version + `
		make rpm deb DIST=../dist ARCHES=` + arch + `
		make rpm deb DIST=../dist ARCHES=` + arch + ` RELEASE=2`)

// source returns the unpacked source archive, in which make stage has run.
func source(t *testing.T) string {
	t.Helper()
	need.Programs(t, "git", "make", "tar")
	stageSource(t)
	return filepath.Join(scratch, "slurm-tfe-"+version)
}

// dist returns the folder of the release. It has each package twice, as releases
// 1 and 2, so that there is something to upgrade to.
func dist(t *testing.T) string {
	t.Helper()
	need.Programs(t, "nfpm")
	source(t)
	buildPackages(t)
	return filepath.Join(scratch, "dist")
}

func rpmFile(release int) string {
	return fmt.Sprintf("slurm-tfe-%s-%d.%s.rpm", version, release, arch)
}

func debFile(release int) string {
	return fmt.Sprintf("slurm-tfe_%s-%d_%s.deb", version, release, runtime.GOARCH)
}

const moduleFile = "slurm-tfe-puppet-" + version + ".tar.gz"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

func equal(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n%s\nwant:\n%s", what, got, want)
	}
}

func matches(t *testing.T, what, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Errorf("%s lacks %q:\n%s", what, pattern, text)
		}
	}
}

// all returns the first group of each match.
func all(pattern, text string) (found []string) {
	for _, m := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	return found
}

func sorted(lines []string) string { return strings.Join(slices.Sorted(slices.Values(lines)), "\n") }
