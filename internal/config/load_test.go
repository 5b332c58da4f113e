package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/spf13/viper"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

const token = "abc.atlasv1.XYZ0123"

type files = map[string]string

// load loads the settings from a folder with the files, where hiera is data*.yaml.
func load(t *testing.T, content files, flags map[Key]string, environ ...string) (*Config, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(Sources{
		Flags:   flags,
		Environ: append(environ, "SLURM_CONF="+dir+"/slurm.conf", "SLURM_TFE_HIERA_FILES="+dir+"/data*.yaml"),
	})
}

func TestTheFirstNonEmptyValueWins(t *testing.T) {
	// Each level gets its own value, or an empty one once it has had its turn.
	for turn, want := range []string{"flag", "own", "alias", "yaml", "secrets", "hiera", "pool"} {
		value := func(level int, name string) string { return map[bool]string{true: name}[level >= turn] }
		cfg, err := load(t, files{
			"slurm-tfe.yaml": "pool_variable: " + value(3, "yaml"),
			"env.secrets":    "export TFE_VAR_POOL=" + value(4, "secrets"),
			"data.yaml":      "profile::slurm::controller::tfe_var_pool: '" + value(5, "hiera") + "'",
		}, map[Key]string{KeyPoolVariable: value(0, "flag")},
			"SLURM_TFE_POOL_VARIABLE="+value(1, "own"), "TFE_POOL_VAR="+value(2, "alias"))
		origin := []string{"flag --pool-variable", "environment, SLURM_TFE_POOL_VARIABLE", "environment, TFE_POOL_VAR",
			"slurm-tfe.yaml:1", "env.secrets:1, TFE_VAR_POOL", "data.yaml:1, hiera", "default"}[turn]
		if err != nil || cfg.PoolVariable != want || !strings.HasSuffix(string(cfg.Origins[KeyPoolVariable]), origin) {
			t.Errorf("got %q from %q, %v; want %q from %q",
				cfg.PoolVariable, cfg.Origins[KeyPoolVariable], err, want, origin)
		}
	}
}

func TestDefaultsComeFromSlurmConf(t *testing.T) {
	cfg, err := load(t, files{
		"slurm.conf": "StateSaveLocation=/spool\nSlurmctldLogFile=/log/ctld.log\nResumeTimeout=900",
	}, nil)
	const want = "/spool/slurm-tfe /log/slurm_resume.log /spool/autoscale_tfe_pool.lock " +
		"15m0s 3s 10m0s 5m0s https://app.terraform.io/api/v2/\n"
	got := fmt.Sprintln(cfg.StateDir, cfg.LogFile, cfg.PoolLock(),
		cfg.OrphanGrace, cfg.PollInterval, cfg.GiveUpAfter, cfg.HoldOff, cfg.BaseURL())
	if err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestEveryFieldOfSettingsHasItsSpec(t *testing.T) {
	var keys []Key
	for field := range reflect.TypeFor[Settings]().Fields() {
		keys = append(keys, Key(field.Tag.Get("mapstructure")))
	}
	if !reflect.DeepEqual(keys, Keys()) {
		t.Errorf("the fields are %v, the specs %v", keys, Keys())
	}
}

func TestTheHigherOfTokenAndTokenFileWins(t *testing.T) {
	content := files{"slurm-tfe.yaml": "token_file: token", "token": token, "env.secrets": "TFE_TOKEN='<token>'"}
	if cfg, err := load(t, content, nil); err != nil || cfg.Token != token {
		t.Errorf("got %q, %v", string(cfg.Token), err)
	}
	if cfg, err := load(t, content, nil, "TFE_TOKEN=mine"); err != nil || cfg.Token != "mine" {
		t.Errorf("got %q, %v", string(cfg.Token), err)
	}
}

func asUTF16(s string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func TestFilesGiveTheSameResultAsPeopleSaveThem(t *testing.T) {
	const url, hiera = "https://hub.example/api/tfcloud-proxy", "profile::slurm::controller::"
	rest := "workspace: ws-1\nproxy_url: " + url + "\n"
	forms := map[string][]string{
		"env.secrets": {
			"export TFE_TOKEN=" + token + "\nexport TFE_WORKSPACE=ws-1\nexport TFE_PROXY_URL=" + url + "/\n",
			"#!/bin/sh\nset -a\nPATH=$PATH:/x\n  TFE_TOKEN=\"" + token +
				"\" # mine\n\texport  TFE_WORKSPACE='ws-1';\nTFE_PROXY_URL=" + url + "   # hub\nexport TFE_TOKEN\n",
			"export TFE_TOKEN=" + token + " OTHER='a; b' TFE_WORKSPACE=\"ws-1\" \\\n  TFE_PROXY_URL=" + url +
				" # TFE_TOKEN=old\n",
			"TFE_TOKEN=" + token + "; export TFE_TOKEN\nset -a;TFE_WORKSPACE=ws-1 && TFE_PROXY_URL='" + url +
				"';export TFE_WORKSPACE TFE_PROXY_URL\n",
			"declare -x OLDPWD\ndeclare -x TFE_TOKEN=\"" + token + "\"\ntypeset -r -x TFE_WORKSPACE=ws-1\n" +
				"readonly TFE_PROXY_URL=" + url + "\n",
		},
		"slurm-tfe.yaml": {
			"token: " + token + "\n" + rest,
			"---\n# c\nshared: &s\n  workspace: ws-1\n  token: old\nnotes: [1, {a: b}]\n42: ~\n<<: *s\n\"token\": ' " +
				token + " '\nproxy_url: >\n  " + url + "//\nkeep:\n...\n",
		},
		"data.yaml": {
			hiera + "tfe_token: " + token + "\n" + hiera + "tfe_workspace: ws-1\n" +
				hiera + "tfe_proxy_url: " + url + "\n",
			"a: &t " + token + "\nb: !!binary aGk=\n? [x]\n: y\nc: {1: 2}\nc: twice\n" + hiera + "tfe_token: *t\n'" +
				hiera + "tfe_workspace': \"ws-1\"\n" + hiera + "tfe_proxy_url: |\n  " + url + "\n",
		},
		"token": {
			token + "\n", "# for Slurm\n\n  '" + token + "'  \n\n", "TFE_TOKEN=" + token + "\n",
			"TFE_TOKEN=" + token + "; export TFE_TOKEN\n",
		},
	}
	for name, contents := range forms {
		for _, content := range contents {
			for _, saved := range []string{
				content, "\ufeff" + content, strings.ReplaceAll(content, "\n", "\r\n"),
				strings.ReplaceAll(content, " ", "\u00a0"), strings.TrimSpace(content), asUTF16(content),
			} {
				all := files{name: saved}
				if name == "token" {
					all["slurm-tfe.yaml"] = "token_file: token\n" + rest
				}
				cfg, err := load(t, all, nil)
				if err != nil || cfg.Token != token || cfg.Workspace != "ws-1" || cfg.BaseURL() != url+"/" {
					t.Errorf("%s as %q: got %q, %q, %q, %v",
						name, saved, string(cfg.Token), cfg.Workspace, cfg.BaseURL(), err)
				}
			}
		}
	}
}

func TestValuesTakeTheirUsualForm(t *testing.T) {
	cfg, err := load(t, files{
		"slurm-tfe.yaml": "api_url: https://tfe.example\nkeep: [\"a[1,3]\", b1]\n" +
			"hold_off: 1h 30m\nallow_http: Yes\nssh_port: 022\n",
	}, nil, "AUTOSCALE_TFE_LOG_LEVEL=WARNING", `SLURM_TFE_EXTRA_TARGETS=a.b["{node}"],c.d["{node}"]`)
	if err != nil || cfg.APIURL != "https://tfe.example/api/v2/" || cfg.Policy().Keep.String() != "a[1,3],b1" ||
		cfg.HoldOff != 90*time.Minute || !cfg.AllowHTTP || cfg.SSHPort != 22 || cfg.LogLevel != "warn" ||
		len(cfg.ExtraTargets) != 2 {
		t.Errorf("got %+v, %v", cfg.Settings, err)
	}
}

func TestWhatIsAmbiguousGetsTheFileTheLineAndTheCause(t *testing.T) {
	const yaml, secrets, data = "slurm-tfe.yaml", "env.secrets", "data.yaml"
	bomb := []byte("a0: &a0 {x: 1}\n")
	for i := range 30 {
		bomb = fmt.Appendf(bomb, "a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for _, test := range []struct{ file, line, want string }{
		{yaml, "hold_of: 5m", "yaml:2: unknown key hold_of | did you mean hold_off?"},
		{yaml, "tfe_token: " + token, "yaml:2: unknown key tfe_token | did you mean token?"},
		{yaml, "keep_nodes: n1", "did you mean keep?"},
		{yaml, "give_up: 1m", "did you mean give_up_after?"},
		{yaml, "Poll-Interval: 1s", "did you mean poll_interval?"},
		{yaml, "slurm_tfe:\n  keep: n1", "yaml:3: keep is nested under slurm_tfe"},
		{yaml, "hold_off: 300", `yaml:2: hold_off "300" has no unit | write 300s`},
		{yaml, "poll_interval: 0s", "is too short"},
		{yaml, "token: <TFE API token>", "yaml:2: token is still a placeholder"},
		{yaml, "token: " + token + " " + token, "yaml:2: token contains spaces"},
		{yaml, "token: *XYZ0123", "yaml: not valid YAML | no anchor has that name"},
		{yaml, "token: ENC[PKCS7,abc]", "decrypted only in hiera files"},
		{yaml, "workspace: my-cluster", `yaml:2: workspace "my-cluster" looks like a name | use the id`},
		{yaml, "workspace: https://app.terraform.io/app/o/workspaces/w", "is a URL or a path, not a workspace id"},
		{yaml, "workspace: " + token, "yaml:2: workspace looks like a name"},
		{yaml, "workspace: [ws-1, ws-2]", "yaml:2: workspace must be one value"},
		{yaml, "keep: n1\nkeep: n2", "yaml:3: keep is already set at"},
		{yaml, "hold_off: 1m\n\nkeep: [node[1-2], gpu1]\nssh_port: 22",
			"yaml:3: not valid YAML | on this line or a later one | as in ['node[1-2]']"},
		{yaml, "warm:\n  - {nodes: node[1-40], spare: 2}", "yaml:2: not valid YAML | around a value with brackets"},
		{yaml, "a: b\nkeep: [n1, n2\nhold_off: 1m", "yaml:2: not valid YAML | close each ["},
		{yaml, "a: b\ntoken: '" + token + "\nc: d", "yaml:3: not valid YAML | check the quotes"},
		{yaml, "keep: n[1-", "a bracket is not closed"},
		{yaml, "api_url: http://tfe.example",
			"yaml:2: api_url is plain http, which would expose the token | use https, or set allow_http"},
		{yaml, "api_url: tfe.example", "is not a URL"},
		{yaml, "instance_address: a.b", "must contain {node} exactly once"},
		{yaml, `instance_address: top.a.b["{node}"]`, "in full it is module.top.a.b"},
		{yaml, "```yaml\nkeep: n1\n```", "yaml:2: not valid YAML | remove any ``` line"},
		{yaml, "a: b\n\tc: d", "yaml:2: not valid YAML | indent with spaces"},
		{yaml, "keep: n1\n---\nhold_off: 1m", "yaml:4: a second YAML document"},
		{yaml, string(bomb) + "<<: *a30", "aliases expand to more than"},
		{yaml, "a: " + strings.Repeat("x", 17<<20), "larger than its limit of 16 MB"},
		{secrets, "export TFE_TOKEN='<TFE API token>'", "secrets:2, TFE_TOKEN: token is still a placeholder"},
		{secrets, "export TFE_TOKEN=<TFE API token>", "secrets:2: not valid shell syntax | replace any <placeholder>"},
		{secrets, "SLURM_TFE_KEEP=a1 b1", "secrets:2: SLURM_TFE_KEEP has a space | NAME='value'"},
		{secrets, "export SLURM_TFE_KEEP=a1 b1", "secrets:2: SLURM_TFE_KEEP has a space"},
		{secrets, "export TFE_TOKEN= " + token, "secrets:2: TFE_TOKEN has a space"},
		{secrets, "TFE_PROXY_URL=https://a/?b=1&c=2", "secrets:2: TFE_PROXY_URL has a space, &"},
		{secrets, "TFE_TOKEN = " + token, "secrets:2: TFE_TOKEN has no = right after it"},
		{secrets, "export TFE_TOKEN = " + token, "secrets:2: | no space around the ="},
		{secrets, "TFE_TOKEN=\"$OTHER\"", "secrets:2: TFE_TOKEN needs a shell"},
		{secrets, "TFE_WORKSPCE=ws-1", "secrets:2: unknown name TFE_WORKSPCE | did you mean TFE_WORKSPACE?"},
		{secrets, "TFE_TOKEN=$(cat /x)", "secrets:2: TFE_TOKEN needs a shell"},
		{secrets, "TFE_TOKEN=\"" + token, "secrets:2: not valid shell syntax | close every quote"},
		{secrets, "TFE_TOKEN: " + token, "secrets:2: TFE_TOKEN has no = right after it"},
		{data, "profile::slurm::controler::tfe_token: " + token,
			"data.yaml:2: unknown key profile::slurm::controler::tfe_token | did you mean"},
		{data, "profile::slurm::controller::tfe_workspace: <TFE workspace id>",
			"data.yaml:2, hiera: workspace \"<TFE workspace id>\" is still a placeholder"},
		{data, "profile::slurm::controller::tfe_token: \"%{alias('x')}\"", "only Puppet can expand"},
	} {
		_, err := load(t, files{test.file: "# first line\n" + test.line + "\n"}, nil)
		if !fault.Is(err, fault.Settings) {
			t.Errorf("%.60s: got %v", test.line, err)
			continue
		}
		got := fault.Of(err).Text + " | " + fault.Of(err).Next
		for want := range strings.SplitSeq(test.want, " | ") {
			if !strings.Contains(got, want) || strings.Contains(got, "XYZ0123") {
				t.Errorf("%.60s:\n got %s\nwant %s, and no token", test.line, got, want)
			}
		}
	}
}

func TestWhatHasNoEffectIsNotedAndStopsNothing(t *testing.T) {
	cfg, err := load(t, files{
		"slurm-tfe.yaml": "shared: &s 1m\nhold_off: *s\nmax_nodes: 5\n" + token + ": x\n",
		"env.secrets": "OTHER=1\nSLURM_TFE_MAX_NODES=5\n[ -f /x ] && export TFE_WORKSPACE=ws-1\n" +
			"if true; then\n  TFE_VAR_POOL=a\nfi\nunset TFE_PROXY_URL\nSLURM_TFE_KEEP='a1 b[1-2]'\n",
	}, nil, "SLURM_TFE_QUOTA=1")
	if err != nil ||
		cfg.HoldOff != time.Minute || cfg.Workspace != "" || cfg.PoolVariable != "pool" || len(cfg.Keep) != 2 {
		t.Errorf("got %+v, %v", cfg.Settings, err)
	}
	want := []string{
		"environment: SLURM_TFE_QUOTA is not a setting", "secrets:2: SLURM_TFE_MAX_NODES is not a setting",
		"secrets:3: TFE_WORKSPACE is ignored, because it is set by shell code", "secrets:5: TFE_VAR_POOL is ignored",
		"yaml:3: max_nodes is not a setting", "yaml:4: this key is not a setting",
	}
	mentions := func(got *fault.Cause, want string) bool { return strings.Contains(got.Text, want) }
	if !slices.EqualFunc(cfg.Ignored, want, mentions) {
		t.Errorf("got %q", cfg.Ignored)
	}
}

func FuzzSettingsFiles(f *testing.F) {
	f.Add("export TFE_TOKEN='a' # c\nSLURM_TFE_KEEP=n[1-2]\n")
	f.Add("x: &x {keep: [a]}\n<<: *x\nhold_off: 1m\napi_url: https://a/\n")
	f.Add("warm:\n- {nodes: a1, when: Mon 8-18, spare: 1}\nprices:\n  a[1-2]: $3,06\nnotify_email: A <a@b>\n")
	f.Fuzz(func(t *testing.T, content string) {
		l := loader{Config: &Config{}, viper: viper.New()}
		for _, parse := range []func(path, content string) (layer, error){l.secretsLayer, l.yamlLayer} {
			values, err := parse("/file", content)
			for _, s := range specs {
				if e, ok := values[s.key]; ok && err == nil {
					err = l.store(s, e)
				}
			}
			if err != nil && (!fault.Is(err, fault.Settings) || !strings.HasPrefix(err.Error(), "/file")) {
				t.Fatalf("the error for %q does not name the file: %v", content, err)
			}
		}
	})
}
