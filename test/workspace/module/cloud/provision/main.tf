variable "puppetserver" { type = string }
variable "inventory" { type = string }

resource "terraform_data" "deploy_puppetserver_files" {
  for_each         = toset([var.puppetserver])
  triggers_replace = var.inventory

  provisioner "local-exec" {
    command = "! cat errors/provision 2>/dev/null"
  }
}
