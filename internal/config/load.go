package config

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/viper"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hiera"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
	"github.com/slurm-tfe/slurm-tfe/internal/slurm"
)

// The files that are looked for beside slurm.conf.
const (
	yamlName    = "slurm-tfe.yaml"
	secretsName = "env.secrets"
)

// Sources is what a program was started with.
type Sources struct {
	File    string // from --config
	Flags   map[Key]string
	Environ []string
}

func (s Sources) getenv(name string) string {
	for _, pair := range slices.Backward(s.Environ) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// Load gathers the settings. It always returns a usable Config: where a source
// or a value is bad, the next in line stands in, and the error tells of the
// first such. So a hook that must fail still knows where its log is.
func Load(from Sources) (*Config, error) {
	l := loader{Config: &Config{Origins: map[Key]Origin{}}, viper: viper.New(), rejected: map[Key]error{}}
	confPath := slurm.ConfPath(from.getenv)
	conf, err := slurm.ReadConf(confPath)
	if !errors.Is(err, fs.ErrNotExist) {
		l.fail(err)
	}
	l.Slurm, l.SlurmConf = conf, confPath

	dir := filepath.Dir(confPath)
	environment, err := l.environmentLayer(from.Environ)
	l.fail(err)
	secrets := l.readFile(filepath.Join(dir, secretsName), false, l.secretsLayer)
	file := l.readFile(cmp.Or(from.File, filepath.Join(dir, yamlName)), from.File != "", l.yamlLayer)
	layers := []layer{defaultLayer(conf, from), secrets, file, environment, flagLayer(from.Flags)}

	// The other sources say where hiera's files are, and what it need not supply.
	for _, layer := range layers {
		l.merge(layer)
	}
	l.decode()
	l.merge(l.hieraLayer(secrets))
	l.decode()
	l.readToken()
	l.fail(l.checkScheme())
	l.fail(l.tolerate(KeyNotifyURL, l.checkWebhookScheme()))
	return l.Config, l.err
}

// A loader merges layers, each above those before it.
type loader struct {
	*Config
	viper    *viper.Viper
	rejected map[Key]error // bad values; each is an error unless a higher source has the key
	err      error
}

func (l *loader) fail(err error) {
	if l.err == nil && err != nil {
		cause := *fault.Of(err)
		cause.Kind = fault.Settings
		l.err = &cause
	}
}

func (l *loader) readFile(path string, required bool, parse func(path, content string) (layer, error)) layer {
	content, err := safefile.ReadText(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !required:
		return nil
	case errors.Is(err, fs.ErrPermission) && !required:
		l.Unreadable = append(l.Unreadable, path)
		if filepath.Base(path) == secretsName { // the token may come from elsewhere
			return nil
		}
		fallthrough
	case err != nil:
		l.fail(fault.New(fault.Settings, "cannot read the settings: %v", err).
			WithNext("check the path, and who may read the file"))
		return nil
	}
	l.Files = append(l.Files, path)
	values, err := parse(path, content)
	l.fail(err)
	return values
}

func defaultLayer(conf *slurm.Conf, from Sources) layer {
	derived := map[Key]string{KeyOrphanGrace: "1h", KeyStateDir: personalStateDir(from)}
	if conf != nil {
		derived[KeyOrphanGrace] = conf.ResumeTimeout.String()
		derived[KeyStateDir] = filepath.Join(conf.StateSaveLocation, "slurm-tfe")
		if conf.LogFile != "" {
			derived[KeyLogFile] = filepath.Join(filepath.Dir(conf.LogFile), "slurm_resume.log")
		}
	}
	l := layer{}
	for _, s := range specs {
		l.set(s, cmp.Or(derived[s.key], s.fallback), Default, "")
	}
	return l
}

// personalStateDir is for --no-slurm on a machine with no slurm.conf.
func personalStateDir(from Sources) string {
	if dir := from.getenv("XDG_STATE_HOME"); dir != "" {
		return filepath.Join(dir, "slurm-tfe")
	}
	if home := from.getenv("HOME"); home != "" {
		return filepath.Join(home, ".local/state/slurm-tfe")
	}
	return "/var/lib/slurm-tfe"
}

func (l *loader) merge(values layer) {
	// The two ways to give the token are one setting: the higher source wins.
	_, hasToken := values[KeyToken]
	if _, hasFile := values[KeyTokenFile]; hasToken || hasFile {
		for _, key := range []Key{KeyToken, KeyTokenFile} {
			l.viper.Set(string(key), "")
			delete(l.Origins, key)
		}
	}
	for _, s := range specs {
		e, ok := values[s.key]
		if !ok {
			continue
		}
		if err := l.store(s, e); err != nil {
			l.rejected[s.key] = err
			if e.typed { // whoever typed it can correct it at once
				l.fail(err)
			}
			continue
		}
		l.Origins[s.key] = e.origin
		delete(l.rejected, s.key)
	}
}

func (l *loader) store(s spec, e entry) error {
	if e.yaml != nil {
		return s.read(*e.yaml, l.Config)
	}
	checked, err := s.normalizeAll(e)
	switch {
	case s.read != nil:
		return fault.New(fault.Settings, "%s: %s can be set only in %s", e.origin, s.key, yamlName).
			WithNext("move it there")
	case err != nil:
		return err
	case e.origin == Default:
		l.viper.SetDefault(string(s.key), strings.Join(checked, ""))
	case s.list:
		l.viper.Set(string(s.key), checked)
	default:
		l.viper.Set(string(s.key), checked[0])
	}
	return nil
}

func (s spec) normalizeAll(e entry) ([]string, error) {
	var checked []string
	for _, value := range e.values {
		value, err := s.normalize(value, e.origin)
		if err != nil {
			return nil, err
		}
		if s.path && !filepath.IsAbs(value) {
			value = absolute(filepath.Join(e.dir, value))
		}
		checked = append(checked, value)
	}
	if s.hostlists {
		if err := checkTotal(s.key, checked); err != nil {
			return nil, fault.New(fault.Settings, "%s: %v", e.origin, err).WithNext("%s", fault.Of(err).Next)
		}
	}
	return checked, nil
}

func (l *loader) decode() {
	if l.Origins[KeyTokenFile] != "" {
		delete(l.rejected, KeyToken)
	}
	for _, key := range slices.Sorted(maps.Keys(l.rejected)) {
		l.fail(l.tolerate(key, l.rejected[key]))
	}
	l.fail(l.viper.Unmarshal(&l.Settings))
}

// hieraLayer returns what hiera has for the settings that nothing else has set.
func (l *loader) hieraLayer(secrets layer) layer {
	patterns, optional := l.HieraFiles, len(l.HieraFiles) == 0
	if optional {
		hostname, _ := os.Hostname() // without one, the common levels still match
		patterns = hiera.Hierarchy(hiera.DataDir, hostname)
	}
	unset := func(key Key) bool {
		return cmp.Or(l.Origins[key], Default) == Default && (key != KeyToken || l.TokenFile == "")
	}
	data, err := hiera.Load(patterns, optional)
	l.SpawnTimeout = data.SpawnTimeout
	if err != nil {
		// Hooks cannot read hiera at all, so root must not be stopped by it needlessly.
		if !optional || unset(KeyToken) || unset(KeyWorkspace) {
			l.fail(err)
		}
		l.HieraProblems = append(l.HieraProblems, fault.Of(err))
		return nil
	}
	values := layer{}
	for _, s := range specs {
		value, ok := data.Values[s.hiera]
		secret, inSecrets := secrets[s.key]
		if !ok || !unset(s.key) && !inSecrets {
			continue
		}
		plain, err := value.Plain(l.EyamlKey)
		switch {
		case unset(s.key):
			l.fail(err)
			values.set(s, plain, Origin(value.Where+hieraSuffix), "")
		case err != nil:
			l.HieraProblems = append(l.HieraProblems, fault.Of(err))
		case strings.TrimRight(plain, "/") != strings.TrimRight(secret.values[0], "/"):
			differ := fault.New(fault.Settings, "env.secrets and hiera have different values for %s", s.key).
				WithEvidence("in use: %s", l.Origins[s.key]).WithEvidence("hiera: %s", value.Where).
				WithNext("Puppet writes env.secrets from hiera; run Puppet, or find out why it fails")
			l.HieraProblems = append(l.HieraProblems, differ)
		}
	}
	return values
}

func (l *loader) readToken() {
	if l.Token != "" || l.TokenFile == "" {
		return
	}
	token, origin, err := readTokenFile(l.TokenFile)
	if err == nil {
		token, err = specs[0].normalize(token, origin)
	}
	l.fail(err)
	l.Token, l.Origins[KeyToken] = Secret(token), origin
}
