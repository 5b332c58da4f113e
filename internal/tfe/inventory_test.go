package tfe

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func TestTheInventoryHasEveryAddressAsAPlanWritesIt(t *testing.T) {
	ws := serve(t, "node1")
	got := must(connect(t, Options{BaseURL: ws.APIURL()}).Inventory(t.Context())).Resources
	for _, want := range []string{ws.Shape().Volume(workspace.HomeVolume), ws.Shape().Instance("node1")} {
		if !slices.Contains(got, terraform.Address(want)) {
			t.Errorf("%s is not in %q", want, got)
		}
	}
}

func TestAResourceListThatEndsInTheMiddleIsNoAnswer(t *testing.T) {
	var nodes []string
	for i := range 60 {
		nodes = append(nodes, fmt.Sprint("node", i))
	}
	ws := serve(t, nodes...)
	ws.Inject(workspace.Fault{Match: "resources", After: 1, Status: http.StatusNotFound})
	_, err := connect(t, Options{BaseURL: ws.APIURL()}).Inventory(t.Context())
	wantError(t, err, fault.Outage, "ended in the middle")
}

func TestOneRequestShowsWhetherAListsLengthOrThePageOfThisTurnHasChanged(t *testing.T) {
	var nodes []string
	for i := range 120 {
		nodes = append(nodes, fmt.Sprint("node", i))
	}
	ws := serve(t, nodes...)
	c := connect(t, Options{BaseURL: ws.ProxyURL(), Strict: true})
	must(c.Inventory(t.Context()))
	changed := slices.Clone(c.Listed)
	changed[pageSize].Version = "older"
	for name, test := range map[string]struct {
		known ResourceList
		turn  int
		same  bool
	}{
		"the same":                 {c.Listed, 0, true},
		"shorter":                  {c.Listed[:len(c.Listed)-1], 0, false},
		"a change on another page": {changed, 3, true},
		"a change on this page":    {changed, 4, false},
	} {
		before := len(ws.Requests("resources"))
		list, same := c.InventoryIfSame(t.Context(), test.known, test.turn)
		got := len(ws.Requests("resources")) - before
		if got != 1 || same != test.same || same && len(list.VMs) != len(nodes)+1 {
			t.Errorf("%s: %d requests show %d VMs", name, got, len(list.VMs))
		}
	}
}

func TestARowThatIsRepeatedAcrossPagesHidesNoVM(t *testing.T) {
	var nodes []string
	for i := range 120 {
		nodes = append(nodes, fmt.Sprint("node", i))
	}
	ws := serve(t, nodes...)
	c := connect(t, Options{BaseURL: ws.ProxyURL(), Strict: true})
	want := must(c.Inventory(t.Context()))
	ws.Edit(func(s *workspace.Settings) { s.RepeatsRow = pageSize })
	if got := must(c.Inventory(t.Context())); !reflect.DeepEqual(got, want) {
		t.Errorf("the VMs are %s, want %s", got.VMs, want.VMs)
	}
}

func TestAListThatStaysShortOfItsTotalIsNoAnswer(t *testing.T) {
	ws := serve(t)
	const row = `{"id":"wsr-1","attributes":{"address":"a.b"}}`
	body := `{"data":[` + row + `,` + row + `],"meta":{"pagination":{"total-count":2}}}`
	ws.Inject(workspace.Fault{Status: http.StatusOK, Body: body})
	_, err := connect(t, Options{BaseURL: ws.APIURL()}).Inventory(t.Context())
	wantError(t, err, fault.Outage, "fewer items than its total")
}
