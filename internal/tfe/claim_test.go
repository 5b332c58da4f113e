package tfe

import (
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func (s site) describe(text string) {
	s.ws.Edit(func(s *workspace.Settings) { s.Pool().Description = text })
}

func (s site) described() (text string) {
	s.ws.Edit(func(s *workspace.Settings) { text = s.Pool().Description })
	return text
}

func TestTheFirstWriteClaimsTheWorkspaceAndKeepsTheDescription(t *testing.T) {
	s := newSite(t, workspace.Options{})
	for before, after := range map[string]string{
		"":                                 "slurm-tfe cluster: phoenix",
		"Do not edit.":                     "Do not edit.\nslurm-tfe cluster: phoenix",
		"(Slurm-TFE cluster:  Phoenix). A": "(Slurm-TFE cluster:  Phoenix). A",
		strings.Repeat("é", 500):           strings.Repeat("é", 500), // no room, and scaling goes on
	} {
		s.describe(before)
		must(s.ReadPool(t.Context()))
		wantEqual(t, s.Claimed(), strings.Contains(before, "cluster:"))
		wantEqual(t, s.cost(func() { s.ok(s.WritePool(t.Context(), nodeSet("node2"))) }), 1)
		wantEqual(t, s.described(), after)
		wantEqual(t, s.Claimed(), strings.Contains(after, "cluster:"))
	}
}

func TestAnotherClustersWorkspaceIsLeftAloneUntilItIsTakenOver(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.describe("Ask Ana.\r\nslurm-tfe cluster: phoenix2\r\nThanks")
	s.ws.SetPool(`["node1"] # by hand`)
	_, err := s.ReadPool(t.Context())
	wantError(t, err, fault.Workspace, "belongs to the cluster phoenix2")
	wantEqual(t, strings.HasSuffix(fault.Of(err).Next, "slurm-tfe init --claim"), true)
	wantError(t, s.WritePool(t.Context(), nil), fault.Workspace, "has not been read")
	wantError(t, s.Claim(t.Context(), false), fault.Workspace, "belongs to the cluster phoenix2")
	wantEqual(t, s.Claimed(), false)

	unnamed := connect(t, Options{BaseURL: s.ws.APIURL()})
	must(unnamed.ReadPool(t.Context()))
	s.ok(unnamed.Claim(t.Context(), true))
	wantEqual(t, len(s.ws.Requests("PATCH")), 0)

	s.ok(s.Claim(t.Context(), true))
	s.ok(s.Claim(t.Context(), false))
	wantEqual(t, len(s.ws.Requests("PATCH")), 1)
	wantEqual(t, s.described(), "Ask Ana.\r\nslurm-tfe cluster: phoenix\r\nThanks")
	wantEqual(t, s.ws.PoolValue(), `["node1"] # by hand`)
	wantEqual(t, must(s.ReadPool(t.Context())).String(), "node1")
}

func TestAClaimThatDoesNotFitSaysSo(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.describe(strings.Repeat("x", 500))
	wantError(t, s.Claim(t.Context(), false), fault.Workspace, "has no room")
}
