package tfe

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

// A folder is a state folder in memory.
type folder struct {
	id         StateID
	used, full bool
}

func (f *folder) ID() (StateID, error) { return f.id, nil }

func (f *folder) HasReadPool() bool { return f.used }

func (f *folder) EnsureID() (StateID, error) {
	if f.id == "" && f.full {
		return "", errors.New("the disk is full")
	}
	f.id = cmp.Or(f.id, "abc")
	return f.id, nil
}

const ourClaim = "slurm-tfe cluster: phoenix (id abc)"

// namesake returns a new client of another controller, whose cluster has the same name.
func (s site) namesake(state *folder, proxy bool) site {
	opts := Options{BaseURL: s.ws.APIURL(), Strict: proxy, Cluster: "phoenix", State: state}
	if proxy {
		opts.BaseURL = s.ws.ProxyURL()
	}
	s.Client = connect(s.t, opts)
	return s
}

func (s site) wantRefused() {
	s.t.Helper()
	_, err := s.ReadPool(s.t.Context())
	wantError(s.t, err, fault.Claim, "another state folder")
	wantError(s.t, s.Claim(s.t.Context(), false), fault.Claim, "another state folder")
}

func (s site) describe(text string) {
	s.ws.Edit(func(s *workspace.Settings) { s.Pool().Description = text })
}

func (s site) described() (text string) {
	s.ws.Edit(func(s *workspace.Settings) { text = s.Pool().Description })
	return text
}

func TestTheFirstWriteClaimsTheWorkspaceAndKeepsTheDescription(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s = s.namesake(&folder{used: true}, false)
	for before, after := range map[string]string{
		"":                                 ourClaim,
		"Do not edit.":                     "Do not edit.\n" + ourClaim,
		"Slurm-TFE cluster:  Phoenix\nAna": ourClaim + "\nAna",
		strings.Repeat("é", 500):           strings.Repeat("é", 500), // no room, and scaling goes on
	} {
		s.describe(before)
		must(s.ReadPool(t.Context()))
		wantEqual(t, s.Claimed(), false)
		wantEqual(t, s.cost(func() { s.ok(s.WritePool(t.Context(), nodeSet("node2"))) }), 1)
		wantEqual(t, s.described(), after)
		wantEqual(t, s.Claimed(), strings.Contains(after, "cluster:"))
	}
}

func TestOnlyTheStateFolderThatMadeTheClaimMayScale(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.ok(s.Claim(t.Context(), false))
	for _, state := range []*folder{{}, {used: true}, {id: "xyz", used: true}} {
		s.namesake(state, false).wantRefused()
	}
	must(s.namesake(&folder{id: "abc"}, false).ReadPool(t.Context()))

	s.ok(s.namesake(&folder{id: "xyz"}, false).Claim(t.Context(), true))
	wantEqual(t, s.described(), "slurm-tfe cluster: phoenix (id xyz)")
	s.wantRefused()
}

func TestAClaimWithNoIDPassesOnlyToAStateFolderThatHasWorked(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.describe("slurm-tfe cluster: phoenix")
	s.wantRefused()
	s.ok(s.namesake(&folder{used: true}, false).Claim(t.Context(), false))
	wantEqual(t, s.described(), ourClaim)
}

func TestAnIDThatCannotBeSavedIsNotClaimedWithAndScalingGoesOn(t *testing.T) {
	s := newSite(t, workspace.Options{}).namesake(&folder{used: true, full: true}, false)
	s.describe("slurm-tfe cluster: phoenix")
	must(s.ReadPool(t.Context()))
	s.ok(s.WritePool(t.Context(), nodeSet("node2")))
	wantEqual(t, s.Claim(t.Context(), true).Error(), "the disk is full")
	wantEqual(t, s.described(), "slurm-tfe cluster: phoenix")
}

func TestACopyNeitherConfirmsNorEndsTheOriginalsRun(t *testing.T) {
	s := newSite(t, workspace.Options{})
	ctx, other := t.Context(), s.namesake(&folder{}, false)
	s.ok(s.Claim(ctx, false))
	run := s.start("node2", "", "node[1-2]")
	s.reach(run, "planned")
	for _, err := range []error{
		other.Confirm(ctx, run.ID, ""), other.Discard(ctx, run.ID, ""), other.Cancel(ctx, run.ID, ""),
	} {
		wantError(t, err, fault.Claim, "another state folder")
	}
	wantEqual(t, len(s.ws.Requests("/actions/")), 0)
	wantEqual(t, s.cost(func() { s.ok(s.Confirm(ctx, run.ID, "")) }), 1)
}

func TestBehindTheProxyANewStateFolderStopsAtAnothersRun(t *testing.T) {
	s := newSite(t, workspace.Options{}).namesake(&folder{}, true)
	ctx, other := t.Context(), s.namesake(&folder{}, true)
	must(s.ReadPool(ctx))
	s.ok(s.WritePool(ctx, nodeSet("node[1-2]")))
	s.reach(s.start("node2", "", "node[1-2]"), "applied")
	wantEqual(t, s.cost(func() { must(s.ReadPool(ctx)) }), 1)
	must(s.namesake(&folder{used: true}, true).ReadPool(ctx))
	other.wantRefused()

	s.reach(terraform.Run{ID: terraform.RunID(s.ws.PushDestroy())}, "planned")
	other.wantRefused() // though a person's run now hides the other
	s.ok(other.Claim(ctx, true))
	must(other.ReadPool(ctx))
}

func TestAnotherClustersWorkspaceIsLeftAloneUntilItIsTakenOver(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.describe("Ask Ana.\r\nslurm-tfe cluster: phoenix2\r\nThanks")
	s.ws.SetPool(`["node1"] # by hand`)
	_, err := s.ReadPool(t.Context())
	wantError(t, err, fault.Claim, "belongs to the cluster phoenix2")
	wantEqual(t, strings.HasSuffix(fault.Of(err).Next, "slurm-tfe init --claim"), true)
	wantError(t, s.WritePool(t.Context(), nil), fault.Workspace, "has not been read")
	wantError(t, s.Claim(t.Context(), false), fault.Claim, "belongs to the cluster phoenix2")
	wantEqual(t, s.Claimed(), false)

	unnamed := connect(t, Options{BaseURL: s.ws.APIURL()})
	must(unnamed.ReadPool(t.Context()))
	s.ok(unnamed.Claim(t.Context(), true))
	wantEqual(t, len(s.ws.Requests("PATCH")), 0)

	s.ok(s.Claim(t.Context(), true))
	s.ok(s.Claim(t.Context(), false))
	wantEqual(t, len(s.ws.Requests("PATCH")), 1)
	wantEqual(t, s.described(), "Ask Ana.\r\n"+ourClaim+"\r\nThanks")
	wantEqual(t, s.ws.PoolValue(), `["node1"] # by hand`)
	wantEqual(t, must(s.ReadPool(t.Context())).String(), "node1")
}

func TestAClaimThatDoesNotFitSaysSo(t *testing.T) {
	s := newSite(t, workspace.Options{})
	s.describe(strings.Repeat("x", 500))
	wantError(t, s.Claim(t.Context(), false), fault.Workspace, "has no room")
}
