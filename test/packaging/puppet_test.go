package packaging

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/need"
)

// environment is laid out as Magic Castle's. Its profile is a stand-in.
const environment = "/srv/environments/production"

// newPuppetMachine returns a machine with the released module.
func newPuppetMachine(t *testing.T) *machine {
	t.Helper()
	need.Programs(t, "puppet", "rpm", "curl")
	m := newMachine(t)
	// Without this, Facter would look for a cloud's metadata service.
	for _, path := range []string{"/etc/facter/facter.conf", "/etc/puppetlabs/facter/facter.conf"} {
		m.write(path, `facts: { blocklist: ["EC2", "GCE", "az_metadata", "cloud"] }`)
	}
	// Puppet's rpm provider fails if rpm knows exactly one package, as on no real host.
	for _, name := range []string{"base1", "base2"} {
		m.write("/tmp/base.rpm", read(t, sh(t, t.TempDir(), `echo "{name: $1, arch: all, version: 1.0.0}" >nfpm.yaml
			nfpm package --packager rpm --target base.rpm >/dev/null; realpath base.rpm`, name)))
		m.sh("rpm --install /tmp/base.rpm")
	}
	m.sh(`mkdir -p "$1"; tar -xzf "/dist/$2" -C "$1"`, environment+"/modules/slurm_tfe", moduleFile)
	for _, name := range []string{"hiera.yaml", "data/site.yaml", "manifests/site.pp"} {
		m.write(environment+"/"+name, read(t, "testdata/magic_castle", name))
	}
	return m
}

// The exit codes of puppet apply.
const (
	unchanged    = 0
	refused      = 1
	changed      = 2
	partlyFailed = 6
)

// apply applies the site with this as the user's data.yaml, and returns what
// Puppet printed. Puppet 8 has strict mode on; this turns it on in Puppet 7.
func (m *machine) apply(want int, data string, flags ...string) string {
	m.t.Helper()
	m.write(environment+"/data/user_data.yaml", data)
	cmd := m.command(`puppet apply --detailed-exitcodes --show_diff --color=false --strict=error --strict_variables \
		--confdir /srv/conf --vardir /srv/var --environmentpath /srv/environments "$@"`,
		append(flags, environment+"/manifests")...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != want {
		m.t.Fatalf("puppet apply: %v, want exit status %d:\n%s", err, want, out)
	}
	return string(out)
}

// migration returns the data.yaml of docs/migrating.md, with this package.
func migration(t *testing.T, url, sum string) string {
	t.Helper()
	data := all("^ *```yaml\n((?s:.*?))^ *```", read(t, checkout, "docs/migrating.md"))[0]
	data = regexp.MustCompile(`(package_source:).*`).ReplaceAllString(data, "$1 "+url)
	return regexp.MustCompile(`(package_sha256:).*`).ReplaceAllString(data, "$1 '"+sum+"'")
}

func checksum(t *testing.T, name string) string {
	t.Helper()
	return all(`^(\w+)  `+regexp.QuoteMeta(name)+`$`, read(t, dist(t), "SHA256SUMS"))[0]
}

func inOrder(t *testing.T, out string, parts ...string) {
	t.Helper()
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	matches(t, "Puppet's output", out, "(?s)"+strings.Join(parts, ".*"))
}

func TestTheDocumentedCommitSwitchesMagicCastleOverAndBack(t *testing.T) {
	t.Parallel()
	m := newPuppetMachine(t)
	server := m.serve()
	url := server.URL + "/" + rpmFile(1)
	const programs = "cat /etc/slurm/slurm-addendum.conf 2>/dev/null | grep -c Program= || :"

	out := m.apply(partlyFailed, migration(t, url, checksum(t, rpmFile(2))))
	matches(t, "with a wrong checksum, Puppet's output", out, `download: FAILED`, `Service\[slurmctld\]: Skipping`)
	equal(t, "programs in the addendum", m.sh(programs), "0")
	m.lacks("/usr/bin/slurm-tfe*")

	// On a small cluster, the controller is the login node too.
	data := migration(t, url, checksum(t, rpmFile(1))) + "terraform: {self: {tags: [login, mgmt]}}\n"
	out = m.apply(changed, data)
	inOrder(t, out, "Package[slurm-tfe]/ensure", "slurm-addendum.conf]/ensure", "Service[slurmctld]",
		"Service["+timer+"]/ensure")
	inOrder(t, out, "slurm-tfe.yaml]/ensure", "Service[slurmctld]")
	equal(t, "programs in the addendum", m.sh(programs), "3")
	m.sh(`for program in $(sed -n 's|.*=/|/|p' /etc/slurm/slurm-addendum.conf); do "$program" --version; done`)
	m.timerIs("enabled, running")

	cfg := load(t, map[string]string{
		"slurm-tfe.yaml": m.sh("cat /etc/slurm/slurm-tfe.yaml"), "env.secrets": m.sh("cat /etc/slurm/env.secrets"),
	})
	equal(t, "the token and the workspace", string(cfg.Token)+" "+cfg.Workspace, "castle.atlasv1.token ws-Castle")
	m.sh(`setpriv --reuid slurm --regid slurm --clear-groups sh -ec 'echo "up 1" >"$1.new"; mv "$1.new" "$1"' sh "$1"`,
		cfg.MetricsFile)
	equal(t, "what node_exporter reads",
		m.sh(`setpriv --reuid nobody --clear-groups sh -c 'cat /var/lib/node_exporter/*.prom'`), "up 1")

	server.Close() // a run with nothing to do does not depend on it
	m.apply(unchanged, data)

	m.write("/var/spool/slurm/slurm-tfe/journal.json", "{}")
	data = regexp.MustCompile(`(?m)^ +\w+=.*\n`).ReplaceAllString(data, "") + "slurm_tfe::ensure: absent\n"
	out = m.apply(changed, data)
	inOrder(t, out, "Service[slurmctld]: Triggered 'refresh'", "Package[slurm-tfe]/ensure: removed")
	m.timerIs("disabled, stopped")
	m.lacks("/etc/slurm/slurm-tfe*", "/var/cache/slurm-tfe", "/var/lib/slurm-tfe*", "/var/lib/node_exporter/slurm-tfe*")
	m.hasOnlyAHarmlessProlog()
	m.sh("ls /etc/slurm/env.secrets /var/spool/slurm/slurm-tfe/journal.json")
	m.apply(unchanged, data)
}

func TestTheDocumentedCommitGivesALoginNodeOnlyTheCommands(t *testing.T) {
	t.Parallel()
	m := newPuppetMachine(t)
	data := migration(t, m.serve().URL+"/"+rpmFile(1), checksum(t, rpmFile(1)))
	m.apply(changed, data+"slurm_tfe::token: hush.atlasv1.token\nterraform: {self: {tags: [login]}}\n")
	matches(t, "the version", m.sh("setpriv --reuid nobody --clear-groups slurm-tfe --version"), " "+version+"$")
	m.sh("ls /etc/slurm/slurm.conf") // the tag has kept its own classes
	m.timerIs("disabled, stopped")
	m.lacks("/etc/slurm/slurm-tfe*", "/var/lib/slurm-tfe*", "/etc/systemd/system/slurm-tfe*")
}

func TestTheDocumentedCommitConfiguresJupyterHubAndRestartsIt(t *testing.T) {
	t.Parallel()
	m := newPuppetMachine(t)
	const config, restart = "/etc/jupyterhub/jupyterhub_config.py", "Service[jupyterhub]: Triggered 'refresh'"
	data := migration(t, "/dist/"+rpmFile(1), "") + "terraform: {self: {tags: [proxy]}}\n"
	inOrder(t, m.apply(changed, data), config, restart)
	shipped := read(t, checkout, "packaging/puppet/files/jupyterhub_config.py")
	equal(t, "the hub's file", m.sh("cat "+config)+"\n", shipped)

	inOrder(t, m.apply(changed, data+"slurm_tfe::ensure: absent\n"), config, restart)
	m.lacks(config)
}

func TestPuppetKeepsSecretsOutOfItsOutputAndFollowsThePackageSource(t *testing.T) {
	t.Parallel()
	m := newPuppetMachine(t)
	m.write("/opt/slurm/etc/slurm-tfe.yaml", "token: hush0\n")
	data := func(n int) string {
		return fmt.Sprintf(`
magic_castle::site::tags: {mgmt: [slurm_tfe]}
slurm_tfe::package_source: /dist/%s
slurm_tfe::token: hush%d.atlasv1.token
slurm_tfe::https_proxy: http://user:hush%[2]d@localhost:3128
slurm_tfe::notify_url: https://localhost/hooks/hush%[2]d?a=b
slurm_tfe::timer: false
slurm_tfe::slurm_user: daemon
slurm_tfe::config_dir: /opt/slurm/etc
slurm_tfe::settings:
  workspace: ws-Other
  allow_http: true
  ssh_port: 2222
  keep: ['gpu[1,3]', image1]
  instance_address: module.a.aws_instance.b["{node}"]
  log_file: "/var/log/it's: #1.log"
  keep_failed: 30m
  notify_email: [a@example.org, root]
  warm:
    - {nodes: 'gpu[1-4]', when: 'Tue,Thu 13:00-16:00'}
    - {nodes: [node1, node2], spare: 1}
  prices: {'gpu[1-4]': 3.06, node1: 2, node2: 0.0000125}
`, rpmFile(n), n)
	}
	out := m.apply(changed, data(1), "--verbose")
	m.apply(unchanged, data(1))
	m.followerStarts("0")
	m.sh(`systemctl start "$1"; rm "/etc/systemd/system/$2.d/puppet.conf"`, follower, service)
	m.apply(changed, data(1))
	m.followerStarts("1") // with the drop-in
	out += m.apply(changed, data(2), "--verbose")
	// Puppet's reports and its bucket of replaced files are in /srv/var.
	equal(t, "what shows a secret", sorted(all(`^(.*hush.*)`, out))+m.sh("grep -rl hush /srv/var || :"), "")

	m.timerIs("enabled, running") // for the standing orders
	equal(t, "the package", m.sh("rpm -q slurm-tfe")+".rpm", rpmFile(2))
	equal(t, "the files", m.sh("cd /opt/slurm/etc; stat -c '%U %a %n' *; cat slurm-tfe.token"),
		"daemon 600 slurm-tfe.token\ndaemon 600 slurm-tfe.yaml\nhush2.atlasv1.token")
	matches(t, "the drop-in", m.sh(`cat "/etc/systemd/system/$1.d/puppet.conf"`, service),
		`^User=daemon$`, `SLURM_CONF=/opt/slurm/etc/slurm.conf`)
	matches(t, "the drop-in for mail", m.sh(`cat "/etc/systemd/system/$1.d/puppet-sendmail.conf"`, service),
		`^NoNewPrivileges=no$`)
	cfg := load(t, map[string]string{
		"slurm-tfe.yaml":  m.sh("sed s,/opt/slurm/etc/,, /opt/slurm/etc/slurm-tfe.yaml"),
		"slurm-tfe.token": m.sh("cat /opt/slurm/etc/slurm-tfe.token"),
	})
	equal(t, "the settings",
		fmt.Sprintln(string(cfg.Token), string(cfg.HTTPSProxy), cfg.Workspace, cfg.AllowHTTP, cfg.SSHPort, cfg.Keep,
			cfg.InstanceAddress, cfg.LogFile),
		`hush2.atlasv1.token http://user:hush2@localhost:3128 ws-Other true 2222 [gpu[1,3] image1] `+
			`module.a.aws_instance.b["{node}"] /var/log/it's: #1.log`+"\n")
	equal(t, "the settings with a structure",
		fmt.Sprintln(string(cfg.NotifyURL), cfg.Recipients(), cfg.KeepFailed, cfg.Warm, cfg.Prices),
		"https://localhost/hooks/hush2?a=b [a@example.org root] 30m0s "+
			"[gpu[1-4] Tue,Thu 13:00-16:00 1 spare of node[1-2] always] [gpu[1-4] 3.06 node1 2 node2 1.25e-05]\n")

	matches(t, "Puppet's output", m.apply(refused, data(2)+"  hold_of: 5m\n"), `unrecognized key 'hold_of'`)
}

func TestTheModuleTakesEverySetting(t *testing.T) {
	t.Parallel()
	typed := all(`^ +Optional\['(\w+)'\]`, read(t, checkout, "packaging/puppet/types/settings.pp"))
	secret := all(`^ +Optional\[Sensitive\S+ +\$(\w+)`, read(t, checkout, "packaging/puppet/manifests/init.pp"))
	equal(t, "the keys", sorted(slices.Concat(typed, secret)), sorted(keys()))
}

func TestR10kInstallsTheModuleAndPuppetLintAcceptsIt(t *testing.T) {
	t.Parallel()
	need.Programs(t, "r10k", "puppet-lint")
	dir := t.TempDir()
	puppetfile := fmt.Sprintf("mod 'slurm_tfe', type: 'tarball', source: '%s/%s', version: '%s'",
		dist(t), moduleFile, checksum(t, moduleFile))
	sh(t, dir, `echo "$1" >Puppetfile; r10k puppetfile install`, puppetfile)

	var metadata struct{ Version string }
	must(t, json.Unmarshal([]byte(read(t, dir, "modules/slurm_tfe/metadata.json")), &metadata))
	equal(t, "the module's version", metadata.Version, version)
	sh(t, source(t), `diff -r --exclude metadata.json --exclude LICENSE packaging/puppet "$1/modules/slurm_tfe"`, dir)
	sh(t, dir, "puppet-lint --fail-on-warnings modules/slurm_tfe")
}
