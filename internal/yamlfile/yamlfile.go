// Package yamlfile reads the top-level keys of a YAML file with their lines.
// It decodes no value that is not asked for, so a key that is none of our
// business can hold anything.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

// maxAliases is how many aliases one reading follows.
const maxAliases = 10_000

// Entry is a key of a mapping, with its value.
type Entry struct {
	Key   string
	Where string // file:line
	// Anchored is set if other values can refer to this one.
	Anchored bool

	path  string
	value *yaml.Node
}

// Parse returns the entries of the file's top-level mapping, in order, those
// that "<<" merges in included. The path is for messages.
func Parse(path, content string) ([]Entry, error) {
	var entries []Entry
	for decoder := yaml.NewDecoder(strings.NewReader(content)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, syntaxError(path, err)
		}
		root := doc.Content[0]
		switch {
		case root.Tag == "!!null":
			continue
		case root.Kind != yaml.MappingNode:
			return nil, bad(fmt.Sprintf("%s:%d", path, root.Line), "expected lines of the form key: value")
		case entries != nil:
			return nil, bad(fmt.Sprintf("%s:%d", path, root.Line),
				"a second YAML document starts here; remove the --- above it")
		}
		budget := maxAliases
		var err error
		entries, err = flatten(path, root, &budget)
		if err != nil {
			return nil, err
		}
	}
}

var libraryError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// syntaxError adds the next step to the library's error. Its line, if it names one, is often
// that where the list or mapping with the mistake starts, or the line before.
func syntaxError(path string, err error) error {
	parts := libraryError.FindStringSubmatch(err.Error())
	where, problem, next := path, parts[2], "check the quotes and the indentation"
	switch {
	case strings.HasPrefix(problem, "unknown anchor"): // it quotes the value, which may be a secret
		problem, next = "a value starts with *, but no anchor has that name", "put the value in quotes"
	case strings.HasPrefix(problem, "did not find expected ','"):
		next = "close each [ and {, and inside them put quotes around a value with brackets, as in ['node[1-2]']"
	case strings.Contains(problem, "tab character"), strings.Contains(problem, "cannot start any token"):
		next = "indent with spaces and not tabs, and remove any ``` line that came with pasted text"
	}
	if line := parts[1]; line != "" {
		where, problem = path+":"+line, problem+", on this line or a later one"
	}
	return fault.New(fault.Settings, "%s: not valid YAML: %s", where, problem).WithNext("%s", next)
}

func bad(where, message string) error {
	return fault.New(fault.Settings, "%s: %s", where, message).WithNext("correct the file")
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func flatten(path string, mapping *yaml.Node, budget *int) ([]Entry, error) {
	var own, merged []Entry
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], resolve(mapping.Content[i+1])
		where := fmt.Sprintf("%s:%d", path, key.Line)
		if key.Tag != "!!merge" {
			own = append(own, Entry{
				Key: resolve(key).Value, Where: where, Anchored: mapping.Content[i+1].Anchor != "",
				path: path, value: value,
			})
			continue
		}
		sources := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		for _, source := range sources {
			*budget -= 1 + len(resolve(source).Content)/2
			if *budget < 0 {
				return nil, bad(where, fmt.Sprintf("its aliases expand to more than %d keys", maxAliases))
			}
			entries, err := flatten(path, resolve(source), budget)
			if err != nil {
				return nil, err
			}
			merged = append(merged, entries...)
		}
	}
	seen := map[string]bool{}
	for _, e := range own {
		seen[e.Key] = true
	}
	for _, e := range merged { // a mapping's own keys win, then the first merged
		if !seen[e.Key] {
			seen[e.Key] = true
			own = append(own, e)
		}
	}
	return own, nil
}

// Strings returns the value as it was typed: nothing for null, one string for a
// scalar, and one for each item of a list.
func (e Entry) Strings() ([]string, error) {
	items := []*yaml.Node{e.value}
	if e.value.Kind == yaml.SequenceNode {
		items = e.value.Content
	}
	var values []string
	size := 0
	for _, item := range items {
		item = resolve(item)
		if item.Kind != yaml.ScalarNode {
			return nil, bad(e.Where, e.Key+" must be text, not a mapping or a nested list; "+
				"if the value has braces or brackets, put it in quotes")
		}
		size += len(item.Value)
		if size > 1<<20 {
			return nil, bad(e.Where, e.Key+" is larger than 1 MB")
		}
		if value := strings.TrimSpace(item.Value); item.Tag != "!!null" && value != "" {
			values = append(values, value)
		}
	}
	return values, nil
}

// Children returns the entries of a value that is a mapping.
func (e Entry) Children() []Entry {
	if !e.IsMapping() {
		return nil
	}
	budget := maxAliases
	entries, _ := flatten(e.path, e.value, &budget) // too large is as good as absent
	return entries
}

// IsMapping reports whether the value is a mapping.
func (e Entry) IsMapping() bool { return e.value.Kind == yaml.MappingNode }

// Items returns the items of a list, each with its own line. Any other value is a
// list of one. Nulls are left out.
func (e Entry) Items() []Entry {
	nodes := []*yaml.Node{e.value}
	if e.value.Kind == yaml.SequenceNode {
		nodes = e.value.Content
	}
	var items []Entry
	for _, n := range nodes {
		if value := resolve(n); value.Kind != yaml.ScalarNode || value.Tag != "!!null" && value.Value != "" {
			where := fmt.Sprintf("%s:%d", e.path, n.Line)
			items = append(items, Entry{Key: e.Key, Where: where, path: e.path, value: value})
		}
	}
	return items
}
