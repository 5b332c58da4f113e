package terraform

import "slices"

// Cloud is one of Magic Castle's providers.
type Cloud struct {
	Name         string
	InstanceType string
	// Credentials lists the sets of environment variables, any one of which will do.
	Credentials [][]string

	volumeType     string
	attachmentType string // attaches a volume to one instance
}

// clouds lists the providers whose instances are found without instance_address.
var clouds = []Cloud{
	{
		Name: "OpenStack", InstanceType: "openstack_compute_instance_v2",
		volumeType: "openstack_blockstorage_volume_v3", attachmentType: "openstack_compute_volume_attach_v2",
		Credentials: [][]string{
			{"OS_AUTH_URL", "OS_APPLICATION_CREDENTIAL_ID", "OS_APPLICATION_CREDENTIAL_SECRET"},
			{"OS_AUTH_URL", "OS_USERNAME", "OS_PASSWORD"}, {"OS_AUTH_URL", "OS_USER_ID", "OS_PASSWORD"},
			{"OS_AUTH_URL", "OS_APPLICATION_CREDENTIAL_NAME", "OS_APPLICATION_CREDENTIAL_SECRET"},
			{"OS_AUTH_URL", "OS_TOKEN"}, {"OS_AUTH_URL", "OS_AUTH_TOKEN"}, {"OS_CLOUD"},
		},
	},
	{
		Name: "AWS", InstanceType: "aws_instance",
		volumeType: "aws_ebs_volume", attachmentType: "aws_volume_attachment",
		Credentials: [][]string{
			{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}, {"TFC_AWS_PROVIDER_AUTH"}, {"TFC_VAULT_BACKED_AWS_AUTH"},
		},
	},
	{
		Name: "Azure", InstanceType: "azurerm_linux_virtual_machine",
		volumeType: "azurerm_managed_disk", attachmentType: "azurerm_virtual_machine_data_disk_attachment",
		Credentials: [][]string{
			{"ARM_CLIENT_ID", "ARM_CLIENT_SECRET", "ARM_SUBSCRIPTION_ID", "ARM_TENANT_ID"},
			{"ARM_CLIENT_ID", "ARM_CLIENT_CERTIFICATE", "ARM_SUBSCRIPTION_ID", "ARM_TENANT_ID"},
			{"TFC_AZURE_PROVIDER_AUTH"}, {"TFC_VAULT_BACKED_AZURE_AUTH"},
		},
	},
	{
		Name: "GCP", InstanceType: "google_compute_instance",
		volumeType: "google_compute_disk", attachmentType: "google_compute_attached_disk",
		Credentials: [][]string{
			{"GOOGLE_CLOUD_KEYFILE_JSON"}, {"GOOGLE_CREDENTIALS"}, {"GCLOUD_KEYFILE_JSON"},
			{"GOOGLE_APPLICATION_CREDENTIALS"}, {"GOOGLE_OAUTH_ACCESS_TOKEN"},
			{"TFC_GCP_PROVIDER_AUTH"}, {"TFC_VAULT_BACKED_GCP_AUTH"},
		},
	},
	// Here all instances share the volumes.
	{Name: "Incus", InstanceType: "incus_instance", volumeType: "incus_storage_volume"},
}

// CloudOf returns the provider of the instances at the address.
func CloudOf(instance Address) (Cloud, bool) {
	kind := instance.resource().kind
	return findCloud(func(c Cloud) bool { return c.InstanceType == kind })
}

func findCloud(fits func(Cloud) bool) (Cloud, bool) {
	if i := slices.IndexFunc(clouds, fits); i >= 0 {
		return clouds[i], true
	}
	return Cloud{}, false
}

// isInstance reports whether it is one of Magic Castle's instances.
func (r resource) isInstance() bool {
	_, known := findCloud(func(c Cloud) bool { return c.InstanceType == r.kind })
	return known && r.name == "instances" && r.key() != ""
}

// isVolume goes by the type, or by the name that Magic Castle gives on every cloud.
func (r resource) isVolume() bool {
	_, known := findCloud(func(c Cloud) bool { return c.volumeType == r.kind })
	return known || r.name == "volumes"
}

// attachment returns the resource that attaches it, if it is the volume of one instance.
func (r resource) attachment() (Address, bool) {
	cloud, _ := findCloud(func(c Cloud) bool { return c.volumeType == r.kind })
	attachment := resource{modules: r.modules, kind: cloud.attachmentType, part: part{name: "attachments"}}
	return attachment.address(), cloud.attachmentType != "" && r.name == "volumes"
}

// provisionModule holds the resource that sends the inventory to the Puppet server.
var provisionModule = part{name: "provision"}

func (r resource) isProvisioner() bool {
	return r.kind == "terraform_data" && len(r.modules) > 0 && r.modules[len(r.modules)-1].name == provisionModule.name
}

// usualProvisioner returns the provisioner that Magic Castle has for these instances.
func (r resource) usualProvisioner() Address {
	return resource{
		modules: append(slices.Clone(r.modules), provisionModule),
		kind:    "terraform_data", part: part{name: "deploy_puppetserver_files"},
	}.address()
}

// zoneSettings gives, for each resource with which Magic Castle draws a zone, the
// setting that makes the draw needless.
var zoneSettings = map[string]string{"random_az": "availability_zone", "random_zone": "zone"}
