package packaging

import (
	"debug/elf"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/cli"
	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
)

// installed lists the mode and the path of each file that every install has.
func installed(prefix, zsh, etc string) []string {
	files := []string{
		prefix + "/lib/systemd/system/" + service, prefix + "/lib/systemd/system/" + timer,
		prefix + "/lib/systemd/system/" + follower, etc + "/logrotate.d/slurm-tfe",
		prefix + "/share/slurm-tfe/slurm-tfe.yaml", prefix + "/share/slurm-tfe/sendmail.conf",
		prefix + "/share/slurm-tfe/slurm-tfe.rules.yml",
	}
	for _, cmd := range cli.Command(cli.Tool).Commands() {
		if cmd.IsAvailableCommand() {
			files = append(files, prefix+"/share/man/man1/slurm-tfe-"+cmd.Name()+".1.gz")
		}
	}
	libexec := "-rwxr-xr-x " + prefix + "/libexec/slurm-tfe/"
	programs := []string{libexec + "slurm-tfe-prolog", libexec + "prolog.sh"}
	for _, program := range cli.Programs {
		name := string(program)
		programs = append(programs, "-rwxr-xr-x "+prefix+"/bin/"+name)
		files = append(files, prefix+"/share/man/man1/"+name+".1.gz", prefix+"/share/bash-completion/completions/"+name,
			prefix+"/share/fish/vendor_completions.d/"+name+".fish", prefix+"/share/zsh/"+zsh+"/_"+name)
	}
	for i := range files {
		files[i] = "-rw-r--r-- " + files[i]
	}
	return append(files, programs...)
}

func TestTheRPMHoldsItsFilesAndRequiresNoPackage(t *testing.T) {
	t.Parallel()
	need.Programs(t, "rpm")
	query := func(flags string) string { return sh(t, dist(t), "rpm -qp "+flags+" "+rpmFile(1)) }
	listing := query(`--qf '[%{FILEUSERNAME}:%{FILEGROUPNAME} %{FILEMODES:perms} %{FILENAMES}\n]'`)
	equal(t, "root's files", sorted(all(`^root:root (-.*)`, listing)),
		sorted(append(installed("/usr", "site-functions", "/etc"), "-rw-r--r-- /usr/share/licenses/slurm-tfe/LICENSE")))
	equal(t, "the name", query(`--qf '%{NEVRA}.rpm'`), rpmFile(1))
	for requirement := range strings.Lines(query("--requires")) {
		matches(t, "a requirement", requirement, `^(rpmlib\(|/bin/sh$)`)
	}
}

func TestTheDebHoldsItsFilesAndRequiresNoPackage(t *testing.T) {
	t.Parallel()
	need.Programs(t, "dpkg-deb")
	listing := sh(t, dist(t), `dpkg-deb --contents "$1" | awk '{ print $2, $1, substr($6, 2) }'`, debFile(1))
	want := append(installed("/usr", "vendor-completions", "/etc"), "-rw-r--r-- /usr/share/doc/slurm-tfe/copyright")
	equal(t, "root's files", sorted(all(`^root/root (-.*)`, listing)), sorted(want))
	const show = `dpkg-deb --showformat '${Package}_${Version}_${Architecture}.deb${Depends}${Pre-Depends}' --show "$1"`
	equal(t, "the name, then the requirements", sh(t, dist(t), show, debFile(1)), debFile(1))
}

func TestRpmlintHasNoComplaint(t *testing.T) {
	t.Parallel()
	need.Programs(t, "rpmlint")
	out := sh(t, source(t), `rpmlint --config packaging/rpm/rpmlint.toml --strict "$1"`,
		filepath.Join(dist(t), rpmFile(1)))
	matches(t, "rpmlint", out, `1 packages .* 0 errors, 0 warnings`)
}

func TestTheChecksumsCoverEveryFileOfTheRelease(t *testing.T) {
	t.Parallel()
	checked := all(`^(.*): OK$`, sh(t, dist(t), "sha256sum --check --strict SHA256SUMS"))
	want := []string{rpmFile(1), rpmFile(2), debFile(1), debFile(2), moduleFile, "slurm-tfe-" + version + ".tar.gz"}
	equal(t, "the files that check out", sorted(checked), sorted(want))
}

func TestTheInstalledProgramsRunAJobAndWriteWhatTheAlertsRead(t *testing.T) {
	t.Parallel()
	need.Root(t)
	need.Programs(t, "rpm", "slurmctld", "slurmd", "sinfo")
	root := t.TempDir()
	// The scripts need a shell, which this root lacks. The upgrade test runs them.
	sh(t, dist(t), `rpm --root "$1" --dbpath /var/lib/rpm --install --noscripts "$2"`, root, rpmFile(1))
	bin := filepath.Join(root, "usr/bin")
	for _, program := range cli.Programs {
		matches(t, "the version", sh(t, bin, `"./$1" --version`, string(program)), " "+version+"$")
		file, err := elf.Open(filepath.Join(bin, string(program)))
		must(t, err)
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Errorf("%s is not static", program)
		}
		must(t, file.Close())
	}

	metricsFile := filepath.Join(t.TempDir(), "slurm-tfe.prom")
	l, err := lab.Start(t.Context(), lab.Options{
		BinDir: bin, Conf: []string{"SuspendTime=3"}, Settings: map[string]string{"metrics_file": metricsFile},
	})
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	await := func(what string, done func() bool) {
		t.Helper()
		if !lab.Await(t.Context(), 3*time.Minute, done) {
			t.Fatalf("waited in vain until %s:\n%s\n%s\n%s", what, l.Log(), l.ReadFile("log/slurmctld.log"),
				l.ReadFile("log/slurmd-node2.log"))
		}
	}
	job, err := l.Submit(t.Context(), "echo hello from $SLURMD_NODENAME", "-w", "node2")
	must(t, err)
	await("the job ends", func() bool { return strings.HasPrefix(l.Job(t.Context(), job), "COMPLETED") })
	equal(t, "the job's output", l.ReadFile("jobs/"+job+".out"), "hello from node2\n")
	await("the VM is gone", func() bool { return len(l.Workspace.PoolVMs()) == 0 && len(l.Agents("")) == 0 })

	command := strings.Fields(all(`^ExecStart=/usr/bin/(.*)`, read(t, root, "usr/lib/systemd/system", service))[0])
	output(t, l.Command(t.Context(), command[0], command[1:]...))
	metrics := read(t, metricsFile)
	rules := read(t, root, "usr/share/slurm-tfe/slurm-tfe.rules.yml")
	for _, series := range all(`[\s(](slurm_tfe_\w+(\{.*?\})?)`, rules) {
		const onlyWhileHeld = "slurm_tfe_cluster_held" // an acceptance test sees it
		written := strings.Contains(metrics, "\n"+series+" ") || strings.Contains(metrics, "\n"+series+"{")
		if series != onlyWhileHeld && !written {
			t.Errorf("the alerts read %s, which is not among:\n%s", series, metrics)
		}
	}
}

func TestUpgradeAndRemovalKeepSettingsAndState(t *testing.T) {
	t.Parallel()
	for tool, format := range map[string]struct {
		file                     func(int) string
		install, version, remove string
		savedRotation            string
	}{
		"rpm": {rpmFile, "rpm --upgrade", "rpm -q --qf '%{VERSION}-%{RELEASE}'", "rpm --erase", "slurm-tfe.rpmsave"},
		"dpkg": {debFile, "dpkg --no-triggers --install", "dpkg-query -Wf '${Version}'",
			"dpkg --no-triggers --remove", "slurm-tfe"},
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			need.Programs(t, tool)
			m := newMachine(t)
			m.sh(format.install + " /dist/" + format.file(1))
			m.timerIs("disabled, stopped")
			m.followerStarts("0")

			m.write("/etc/slurm/slurm-tfe.yaml", "hold_off: 1m\n")
			m.write("/var/spool/slurm/slurm-tfe/journal.json", "{}\n")
			m.write("/var/log/slurm/slurm_resume.log", "a line\n")
			m.sh(`sed -i s/weekly/daily/ /etc/logrotate.d/slurm-tfe`)
			m.sh(`systemctl enable "$1"; systemctl start "$1"`, timer)
			const kept = `cat /etc/slurm/slurm-tfe.yaml /var/spool/slurm/slurm-tfe/journal.json ` +
				`/var/log/slurm/slurm_resume.log "/etc/logrotate.d/$1"`
			before := m.sh(kept, "slurm-tfe")

			m.sh(format.install + " /dist/" + format.file(2))
			equal(t, "the version", m.sh(format.version+" slurm-tfe"), version+"-2")
			equal(t, "after the upgrade", m.sh(kept, "slurm-tfe"), before)
			m.timerIs("enabled, running")
			m.followerStarts("1")
			matches(t, "the prolog's output", m.sh(prolog), "this is for slurmctld to run")

			m.sh(format.remove + " slurm-tfe")
			equal(t, "after the removal", m.sh(kept, format.savedRotation), before)
			m.timerIs("disabled, stopped")
			m.followerStarts("0")
			m.lacks("/usr/libexec/slurm-tfe", "/usr/share/slurm-tfe", "/usr/lib/systemd/system/slurm-tfe*")
			m.hasOnlyAHarmlessProlog()
		})
	}
}

func TestSlurmStillStartsJobsAfterTheRemoval(t *testing.T) {
	t.Parallel()
	need.Programs(t, "slurmctld", "slurmd", "sinfo")
	prefix := t.TempDir()
	run := func(target string) { sh(t, source(t), `make "$1" DIST=../dist PREFIX="$2"`, target, prefix) }
	run("install")
	l, err := lab.Start(t.Context(), lab.Options{
		NoHooks: true, Static: "static1", Conf: []string{"PrologSlurmctld=" + prefix + "/bin/slurm-tfe-prolog"},
	})
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	await := func(what string, done func() bool) {
		t.Helper()
		if !lab.Await(t.Context(), 2*time.Minute, done) {
			t.Fatalf("waited in vain until %s:\n%s", what, l.ReadFile("log/slurmctld.log"))
		}
	}
	isUp := func() bool { return strings.HasPrefix(l.Node(t.Context(), "static1"), "idle+cloud|") }
	await("the node is up", isUp)
	run("uninstall")
	l.StopSlurmctld()
	must(t, l.StartSlurmctld(t.Context()))
	await("the node is up again", isUp)
	job, err := l.Submit(t.Context(), "true", "-w", "static1", "--no-requeue")
	must(t, err)
	await("the job has run", func() bool { return strings.HasPrefix(l.Job(t.Context(), job), "COMPLETED") })
}

func TestSystemdAcceptsTheUnitsWhichSpareTheFollower(t *testing.T) {
	t.Parallel()
	need.Programs(t, "rpm", "systemd-analyze")
	m := newMachine(t)
	m.sh("rpm --install /dist/" + rpmFile(1))
	// It exits 0 on a misspelt key, so its silence is what counts.
	for line := range strings.Lines(m.sh(`systemd-analyze verify --man=no "$@"`, service, follower, timer)) {
		if strings.Contains(line, "slurm-tfe") {
			t.Errorf("systemd-analyze verify: %s", line)
		}
	}
	m.sh(`systemd-analyze security --offline=true --threshold=30 "/usr/lib/systemd/system/$1"`, service)
	sandbox := func(name string) string {
		return m.sh(`sed -n '/^CapabilityBoundingSet/,$p' "/usr/lib/systemd/system/$1"`, name)
	}
	equal(t, "the follower's sandbox", sandbox(follower), sandbox(service))

	unit := m.sh(`cat "/usr/lib/systemd/system/$1"`, service)
	matches(t, service, unit, `^User=slurm$`, `^KillMode=process$`)
	harmful := all(`^(PrivateTmp|PrivateNetwork|PrivateUsers|DynamicUser|RemoveIPC|RuntimeDirectory|ProtectSystem|`+
		`ProtectHome|RemainAfterExit)=`, unit)
	equal(t, "settings that would break the follower or the timer", sorted(harmful), "")
}

func TestLogrotateRotatesTheLog(t *testing.T) {
	t.Parallel()
	need.Programs(t, "rpm", "logrotate")
	m := newMachine(t)
	m.sh("rpm --install /dist/" + rpmFile(1))
	const rotate = "logrotate --force --state /tmp/state /etc/logrotate.d/slurm-tfe"
	equal(t, "with no log, logrotate says", m.sh(rotate), "")
	for _, line := range []string{"first", "second"} {
		m.write("/var/log/slurm/slurm_resume.log", line+"\n")
		equal(t, "logrotate says", m.sh("chown slurm: /var/log/slurm/slurm_resume.log; "+rotate), "")
	}
	equal(t, "the logs", m.sh("cd /var/log/slurm; stat -c '%U %n' *; zcat -f *"),
		"slurm slurm_resume.log.1\nslurm slurm_resume.log.2.gz\nsecond\nfirst")
}

func TestMakeInstallFromASourceArchiveStaysInDestdirAndUninstallUndoesIt(t *testing.T) {
	t.Parallel()
	destdir := filepath.Join(t.TempDir(), "with space")
	// With this toolchain any use of Go fails: after make stage, root needs none.
	run := func(target string) {
		const script = `umask 077; GOTOOLCHAIN=none make "$1" DIST=../dist PREFIX=/opt/tfe DESTDIR="$2"`
		sh(t, source(t), script, target, destdir)
	}
	files := func() string { return sorted(strings.Split(sh(t, destdir, `find . -type f -printf '%M /%P\n'`), "\n")) }

	run("install")
	equal(t, "the files", files(), sorted(append(installed("/opt/tfe", "site-functions", "/opt/tfe/etc"),
		"-rwxr-xr-x /opt/tfe/bin/slurm-tfe-prolog")))
	prefix := filepath.Join(destdir, "opt/tfe")
	matches(t, service, read(t, prefix, "lib/systemd/system", service), `^ExecStart=/opt/tfe/bin/slurm-tfe reconcile$`)
	matches(t, follower, read(t, prefix, "lib/systemd/system", follower), `^ExecStart=/opt/tfe/bin/slurm-tfe --`)
	matches(t, "the version", sh(t, prefix, "bin/slurm-tfe --version"), " "+version+"$")
	matches(t, "a man page", sh(t, prefix, "zcat share/man/man1/slurm-tfe-resume.1.gz"),
		`^\.TH .*"slurm-tfe `+version+`"`, `--dry-run`, `^\.SH SETTINGS`)
	matches(t, "the prolog's output", sh(t, prefix, "bin/slurm-tfe-prolog"), "this is for slurmctld to run")
	run("uninstall")
	equal(t, "the files and links", sh(t, destdir, "find . ! -type d"), "./opt/tfe/bin/slurm-tfe-prolog")
	sh(t, prefix, "bin/slurm-tfe-prolog")

	run("install")
	sh(t, prefix, "echo '# mine' >etc/logrotate.d/slurm-tfe")
	run("install")
	run("uninstall")
	equal(t, "an edited file", read(t, prefix, "etc/logrotate.d/slurm-tfe"), "# mine\n")
}
