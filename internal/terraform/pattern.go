package terraform

import (
	"slices"
	"strings"
)

// Pattern stands for addresses. A * is any text, and all else is itself, brackets
// included. As in a target, a resource with no key stands for all its instances.
type Pattern string

// updatesOnly starts a pattern that allows updates in place, and no other change.
const updatesOnly = "update:"

// Valid reports whether the pattern has a *, or is the address of a resource or of an action.
func (p Pattern) Valid() bool {
	address := strings.TrimPrefix(string(p), updatesOnly)
	asResource := strings.Replace("."+address, ".action.", ".", 1)[1:]
	return strings.Contains(address, "*") || Address(address).Check() == nil || Address(asResource).Check() == nil
}

func (p Pattern) allows(c Change) bool {
	addresses, limited := strings.CutPrefix(string(p), updatesOnly)
	return Pattern(addresses).Matches(c.Address) && (!limited || c.Action == Update)
}

func anyAllows(patterns []Pattern, c Change) bool {
	return slices.ContainsFunc(patterns, func(p Pattern) bool { return p.allows(c) })
}

// Matches reports whether the pattern stands for the address.
func (p Pattern) Matches(a Address) bool { return p.fits(string(a)) || p.fits(string(a.withoutKey())) }

func (p Pattern) fits(s string) bool {
	parts := strings.Split(string(p), "*")
	if len(parts) == 1 {
		return s == parts[0]
	}
	s, ok := strings.CutPrefix(s, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, s, ok = strings.Cut(s, part)
		}
	}
	return ok && strings.HasSuffix(s, parts[len(parts)-1])
}
