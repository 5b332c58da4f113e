package tfe

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/internal/fault"
	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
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

func TestVolumesOfPoolNodesGiveTheTargetsThatAttachThem(t *testing.T) {
	for cloud, types := range map[string][2]string{
		"openstack_compute_instance_v2": {"openstack_blockstorage_volume_v3", "openstack_compute_volume_attach_v2"},
		"aws_instance":                  {"aws_ebs_volume", "aws_volume_attachment"},
		"azurerm_linux_virtual_machine": {"azurerm_managed_disk", "azurerm_virtual_machine_data_disk_attachment"},
		"google_compute_instance":       {"google_compute_disk", "google_compute_attached_disk"},
	} {
		resources := []listed{{address: must(parseAddress(`c.` + cloud + `.instances["mgmt1"]`))}, {address: must(parseAddress(`other.` + types[0] + `.volumes["n2-a-b"]`))}}
		for _, key := range []string{"mgmt1-nfs-home", "n1-node-scratch", "gpu-a101-node-scratch"} {
			resources = append(resources, listed{address: must(parseAddress(fmt.Sprintf("c.%s.volumes[%q]", types[0], key)))})
		}
		got := fmt.Sprint(must(discover(resources, "")).VolumesOf(hostlist.Of("n1", "n2", "gpu-a101")))
		if want := `gpu-a101,n1 [module.c.` + types[1] + `.attachments["{node}-node-scratch"]]`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAProvisionerThatHasLeftTheStateStaysATarget(t *testing.T) {
	const instance = `module.c.x_server.vm["{node}"]`
	vm, provisioner := listed{address: must(parseAddress(`c.x_server.vm["n1"]`))}, listed{address: must(parseAddress(`c.provision.terraform_data.send`))}
	before, after := must(discover([]listed{vm, provisioner}, instance)).Addresses, must(discover([]listed{vm}, instance)).Addresses
	if !after.Merge(before).Equal(before) || !before.Merge(before).Equal(before) || after.Equal(before) {
		t.Errorf("%v and %v give %v", after, before, after.Merge(before))
	}
	if moved := (terraform.Addresses{Instance: `module.d.x_server.vm["{node}"]`}); !moved.Merge(before).Equal(moved) {
		t.Errorf("the provisioner of another module is kept: %v", moved.Merge(before))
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
