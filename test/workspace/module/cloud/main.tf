# A cluster shaped like Magic Castle's, from resources that need no provider.
# Every instance depends on all ports and volumes; the provisioner depends on
# every instance. An operation fails when the errors folder has a file for it.

variable "static" { type = list(string) }
variable "candidates" { type = list(string) }
variable "pool" { type = list(string) }
variable "commit" { type = number }

locals {
  all      = toset(concat(var.static, var.candidates))
  to_build = toset([for name in local.all : name if contains(var.static, name) || contains(var.pool, name)])
}

resource "terraform_data" "ports" {
  for_each = local.all
}

resource "terraform_data" "volumes" {
  for_each = toset(["home"])
}

resource "terraform_data" "instances" {
  for_each = local.to_build

  triggers_replace = {
    flavor  = contains(var.static, each.key) ? var.commit : 0
    port    = terraform_data.ports[each.key].id
    volumes = [for volume in terraform_data.volumes : volume.id]
  }

  provisioner "local-exec" {
    command = "! cat errors/create-${each.key} 2>/dev/null"
  }

  provisioner "local-exec" {
    when    = destroy
    command = "! cat errors/destroy-${each.key} 2>/dev/null"
  }
}

module "provision" {
  source       = "./provision"
  puppetserver = var.static[0]
  inventory    = join(",", local.to_build)
  depends_on   = [terraform_data.instances]
}
