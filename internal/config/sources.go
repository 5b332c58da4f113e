package config

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/subosito/gotenv"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/safefile"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
	"github.com/slurm-tfe/slurm-tfe/internal/yamlfile"
)

// Origin says where a value came from, in words for people.
type Origin string

// Default is the origin of a value that nobody set.
const Default Origin = "default"

// A layer holds the non-empty values of one source.
type layer map[Key]entry

type entry struct {
	values []string // one, unless the setting is a list
	origin Origin
	dir    string // where a relative path starts
}

// set adds a value that was given as one string.
func (l layer) set(s spec, value string, origin Origin, dir string) {
	values := []string{strings.TrimSpace(value)}
	if s.list {
		values = hostlist.Terms(value)
	}
	if len(values) > 0 && values[0] != "" {
		l[s.key] = entry{values, origin, dir}
	}
}

// AddFlags gives the set a hidden flag for each setting but the secret ones,
// which an argument list would show to every user.
func AddFlags(flags *pflag.FlagSet) {
	for _, s := range specs {
		if s.secret {
			continue
		}
		flags.String(s.key.Flag(), "", s.help)
		flag := flags.Lookup(s.key.Flag())
		flag.Hidden = true
		if s.fallback == "false" {
			flag.NoOptDefVal = "true"
		}
	}
}

// NewSources returns what bears on the settings among a program's flags and
// environment.
func NewSources(file string, flags *pflag.FlagSet, environ []string) Sources {
	from := Sources{Flags: map[Key]string{}}
	if file != "" {
		from.File = absolute(file)
	}
	for _, s := range specs {
		if flag := flags.Lookup(s.key.Flag()); flag != nil && flag.Changed {
			from.Flags[s.key] = flag.Value.String()
		}
	}
	known := append(envNames(), "SLURM_CONF", "HOME", "XDG_STATE_HOME")
	for _, pair := range environ {
		if name, _, _ := strings.Cut(pair, "="); slices.Contains(known, name) || strings.HasPrefix(name, envPrefix) {
			from.Environ = append(from.Environ, pair)
		}
	}
	return from
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

func flagLayer(flags map[Key]string) layer {
	l := layer{}
	for _, s := range specs {
		l.set(s, flags[s.key], Origin("flag --"+s.key.Flag()), "")
	}
	return l
}

// A variable is a name's value in the environment or in env.secrets.
type variable struct {
	value  string
	origin Origin
}

func variableLayer(variables map[string]variable, dir string) layer {
	l := layer{}
	for _, s := range specs {
		for _, name := range slices.Backward(s.envNames()) {
			l.set(s, variables[name].value, variables[name].origin, dir)
		}
	}
	return l
}

func envNames() []string {
	var names []string
	for _, s := range specs {
		names = append(names, s.envNames()...)
	}
	return names
}

// checkSpelling refuses a name that was surely meant to be one of ours.
func checkSpelling(name, where string, known []string) error {
	if meant, ok := text.Closest(name, known); ok && strings.Contains(meant, "TFE") {
		return fault.New(fault.Settings, "%s: unknown name %s", where, name).WithNext("did you mean %s?", meant)
	}
	return nil
}

func environmentLayer(environ []string) (layer, error) {
	known, variables := envNames(), map[string]variable{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if slices.Contains(known, name) {
			variables[name] = variable{value, Origin("environment, " + name)}
		} else if strings.HasPrefix(name, envPrefix) {
			if err := checkSpelling(name, "environment", known); err != nil {
				return nil, err
			}
		}
	}
	return variableLayer(variables, ""), nil
}

var assignment = regexp.MustCompile(`^\s*(?:export\s+)?(\w+)\s*(=?)\s*(.*?)[\s;]*$`)

// secretsLayer reads env.secrets. Lines that set other names, or are other shell
// code, belong to the wrappers that source the file.
func secretsLayer(path, content string) (layer, error) {
	known, variables := envNames(), map[string]variable{}
	for i, line := range strings.Split(content, "\n") {
		m := assignment.FindStringSubmatch(line)
		if m == nil || m[2] == "" && m[3] == "" {
			continue
		}
		name, where := m[1], fmt.Sprintf("%s:%d", path, i+1)
		if !slices.Contains(known, name) {
			if err := checkSpelling(name, where, known); err != nil && m[2] != "" {
				return nil, err
			}
			continue
		}
		value, err := shellValue(m[3])
		if m[2] == "" {
			err = advise("has no = after it", "write "+name+"=value")
		}
		if err != nil {
			return nil, fault.New(fault.Settings, "%s: %s %v", where, name, err).WithNext("%s", fault.Of(err).Next)
		}
		variables[name] = variable{value, Origin(where + ", " + name)} // the last one wins, as in a shell
	}
	return variableLayer(variables, filepath.Dir(path)), nil
}

var trailingComment = regexp.MustCompile(`(^|\s)#.*`)

func shellValue(raw string) (string, error) {
	if !strings.HasPrefix(raw, "'") && strings.ContainsAny(trailingComment.ReplaceAllString(raw, ""), "$`") {
		return "", advise("needs a shell to work out its value, and this file is never executed", "write the value itself")
	}
	if !strings.HasPrefix(raw, `"`) && !strings.HasPrefix(raw, "'") {
		return trailingComment.ReplaceAllString(raw, ""), nil
	}
	parsed, err := gotenv.Unmarshal("VALUE=" + raw)
	if value := parsed["VALUE"]; err == nil && !strings.HasPrefix(value, raw[:1]) {
		return value, nil
	}
	// The library's error would quote the line, and the token with it.
	return "", advise("has a quote that is not closed, or text after it", "correct that line")
}

func yamlLayer(path, content string) (layer, error) {
	entries, err := yamlfile.Parse(path, content)
	if err != nil {
		return nil, err
	}
	l, seen := layer{}, map[string]string{}
	for _, e := range entries {
		i := slices.IndexFunc(specs, func(s spec) bool { return string(s.key) == e.Key })
		if i < 0 {
			if err := unknownKey(e); err != nil {
				return nil, err
			}
			continue
		}
		values, err := e.Strings()
		switch {
		case err != nil:
			return nil, err
		case seen[e.Key] != "":
			return nil, fault.New(fault.Settings, "%s: %s is already set at %s", e.Where, e.Key, seen[e.Key]).WithNext("remove one of the two")
		case len(values) > 1 && !specs[i].list:
			return nil, fault.New(fault.Settings, "%s: %s takes one value, not a list", e.Where, e.Key).WithNext("correct that line")
		case len(values) > 0:
			l[specs[i].key] = entry{values, Origin(e.Where), filepath.Dir(path)}
		}
		seen[e.Key] = e.Where
	}
	return l, nil
}

// unknownKey refuses a key that was meant as a setting, or hides one beneath
// it. Any other is passed over: it may hold anchors, or be another tool's.
func unknownKey(e yamlfile.Entry) error {
	if e.Anchored {
		return nil
	}
	if meant, ok := meantKey(e.Key); ok {
		return fault.New(fault.Settings, "%s: unknown key %s", e.Where, e.Key).WithNext("did you mean %s?", meant)
	}
	for _, child := range e.Children() {
		if slices.Contains(Keys(), Key(child.Key)) {
			return fault.New(fault.Settings, "%s: %s is nested under %s", child.Where, child.Key, e.Key).
				WithNext("move it to the start of its line")
		}
	}
	return nil
}

// meantKey returns the setting of which word is a misspelling or another name.
func meantKey(word string) (Key, bool) {
	var names []string
	keys := map[string]Key{}
	for _, s := range specs {
		_, hieraName, _ := strings.Cut(string(s.hiera), "controller::")
		for _, name := range append([]string{string(s.key), string(s.hiera), hieraName}, s.envNames()...) {
			if name != "" {
				names, keys[name] = append(names, name), s.key
			}
		}
	}
	if name, ok := text.Closest(word, names); ok {
		return keys[name], true
	}
	// A setting with a word added or dropped: keep_nodes, api_token, give_up.
	typed := "_" + strings.ReplaceAll(strings.ToLower(word), "-", "_") + "_"
	for _, s := range specs {
		own := "_" + string(s.key) + "_"
		if strings.Contains(typed, own) || strings.Count(typed, "_") > 2 && strings.HasPrefix(own, typed) {
			return s.key, true
		}
	}
	return "", false
}

// readTokenFile returns the one line of the file that is not blank or a comment.
func readTokenFile(path string) (string, Origin, error) {
	content, err := safefile.ReadText(path)
	if err != nil {
		return "", "", fault.New(fault.Settings, "cannot read the token: %v", err).WithNext("check token_file, and that the Slurm user can read it")
	}
	var token string
	var origin Origin
	for i, line := range strings.Split(content, "\n") {
		line = strings.TrimSpace(trailingComment.ReplaceAllString(line, ""))
		if m := assignment.FindStringSubmatch(line); m != nil && m[2] != "" && slices.Contains(specs[0].envNames(), m[1]) {
			line = m[3]
		}
		if line == "" {
			continue
		}
		if token != "" {
			return "", "", fault.New(fault.Settings, "%s:%d: a second line follows the token", path, i+1).WithNext("keep the token alone, on one line")
		}
		token, origin = strings.Trim(line, `"'`), Origin(fmt.Sprintf("%s:%d", path, i+1))
	}
	if token == "" {
		return "", "", fault.New(fault.Settings, "%s holds no token", path).WithNext("put the token in it, on one line")
	}
	return token, origin, nil
}
