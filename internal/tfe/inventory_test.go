package tfe

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/terraform"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

func TestDiscovery(t *testing.T) {
	const provisioner = "module.provision.terraform_data.deploy_puppetserver_files"
	for _, test := range []struct{ listed, configured, want string }{
		{
			`aws.aws_instance.instances["mgmt1"] aws.terraform_data.az_check dns.provision.terraform_data.x aws.provision.terraform_data.send["mgmt1"]`, "",
			`{module.aws.aws_instance.instances["{node}"] [module.aws.module.provision.terraform_data.send]} mgmt1`,
		},
		{
			`module.a[0].module.b["x"].incus_instance.instances["n1"]`, "",
			`{module.a[0].module.b["x"].incus_instance.instances["{node}"] [module.a[0].module.b["x"].` + provisioner + `]} n1`,
		},
		{`module.aws_instance.instances["n1"]`, "", `{module.module.aws_instance.instances["{node}"] [module.module.` + provisioner + `]} n1`},
		{`vm["c-n1"].x_server.this vm["other"].x_server.this`, `module.vm["c-{node}"].x_server.this`, `{module.vm["c-{node}"].x_server.this []} n1`},
		{`a.aws_instance.instances["n1"] b.aws_instance.instances["n1"]`, "", "several clusters"},
		{`a.aws_instance.others["n1"]`, "", "cannot find the instances"},
		{`a.aws_instance.instances["n1"]`, `module.a.aws_instance.instance["{node}"]`, "no resource in the workspace matches"},
	} {
		var resources []listed
		for s := range strings.FieldsSeq(test.listed) {
			resources = append(resources, listed{address: must(parseAddress(s))})
		}
		inventory, err := discover(resources, terraform.Address(test.configured))
		if got := fmt.Sprint(inventory.Addresses, " ", inventory.VMs); err == nil && got != test.want || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s:\n got %s, %v\nwant %s", test.listed, got, err, test.want)
		}
	}
}

func FuzzAddress(f *testing.F) {
	f.Add(`module.a[0].b.c["n-{node}"]`)
	f.Add(`a.b[1e400]`)
	f.Fuzz(func(t *testing.T, s string) {
		if CheckAddress(terraform.Address(s)) != nil || strings.Count(s, terraform.NodePlaceholder) != 1 {
			return
		}
		filled, err := parseAddress(string(terraform.Address(s).For("node7")))
		if name, ok := must(parseAddress(s)).match(filled); err != nil || !ok || name != "node7" {
			t.Fatalf("%s for node7 is read as %q, %v", s, name, err)
		}
	})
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
