package tfe

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
)

// An address is a resource instance's address, taken apart: the modules, then
// the type and the name. It has no "module" keywords, as the resource list has none.
type address []segment

type segment struct {
	name  string
	key   string // "" if it has none
	index bool   // the key is a number
}

func parseAddress(s string) (address, error) {
	traversal, diags := hclsyntax.ParseTraversalAbs([]byte(s), "", hcl.InitialPos)
	if diags.HasErrors() {
		return nil, errors.New(strings.ToLower(diags[0].Summary))
	}
	var a address
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			a = append(a, segment{name: step.Name})
		case hcl.TraverseAttr:
			a = append(a, segment{name: step.Name})
		case hcl.TraverseIndex:
			last := &a[len(a)-1]
			if last.index = step.Key.Type() == cty.Number; last.index {
				n, _ := step.Key.AsBigFloat().Int64()
				last.key = strconv.FormatInt(n, 10)
			} else {
				last.key = step.Key.AsString()
			}
		}
	}
	if len(a) < 2 {
		return nil, errors.New("it lacks a type or a name")
	}
	return a.withoutKeywords(), nil
}

// withoutKeywords drops "module" from an address that has it before every
// module, as Terraform writes them. Otherwise it is a module's own name.
func (a address) withoutKeywords() address {
	var bare address
	rest := a
	for ; len(rest) > 3 && rest[0] == (segment{name: "module"}); rest = rest[2:] {
		bare = append(bare, rest[1])
	}
	if len(rest) == 2 || len(rest) == 3 && rest[0].name == "data" {
		return append(bare, rest...)
	}
	return a
}

func (a address) modules() address { return a[:len(a)-2] }
func (a address) kind() string     { return a[len(a)-2].name }
func (a address) last() segment    { return a[len(a)-1] }

// withKey returns the address of another instance of the same resource, or of
// the whole resource if key is empty.
func (a address) withKey(key string) address {
	return append(slices.Clone(a[:len(a)-1]), segment{name: a.last().name, key: key})
}

// target returns the address as Terraform writes it.
func (a address) target() terraform.Address {
	parts := make([]string, len(a))
	for i, s := range a {
		parts[i] = s.name
		if s.index {
			parts[i] += "[" + s.key + "]"
		} else if s.key != "" {
			parts[i] += fmt.Sprintf("[%q]", s.key)
		}
		if i < len(a)-2 {
			parts[i] = "module." + parts[i]
		}
	}
	return terraform.Address(strings.Join(parts, "."))
}

// match returns the node for which the template gives the other address.
func (a address) match(other address) (hostlist.Name, bool) {
	if len(a) != len(other) {
		return "", false
	}
	var node string
	for i, s := range a {
		before, after, templated := strings.Cut(s.key, terraform.NodePlaceholder)
		if !templated {
			if s != other[i] {
				return "", false
			}
			continue
		}
		rest, hasBefore := strings.CutPrefix(other[i].key, before)
		name, hasAfter := strings.CutSuffix(rest, after)
		if s.name != other[i].name || !hasBefore || !hasAfter {
			return "", false
		}
		node = name
	}
	return hostlist.Name(node), node != ""
}

// CheckAddress returns an error unless the template is the address of a resource,
// as Terraform writes it.
func CheckAddress(template terraform.Address) error {
	a, err := parseAddress(string(template))
	if err == nil && a.target() != template {
		err = fmt.Errorf("in full it is %s", a.target())
	}
	return err
}
