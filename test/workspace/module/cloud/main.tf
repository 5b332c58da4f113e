# A cluster shaped like Magic Castle's, from resources that need no provider.
# Every instance depends on all ports and volumes; the provisioner depends on
# every instance. An operation fails when the errors folder has a file for it.
# A create first waits for as long as its .hangs file is there.

variable "static" { type = list(string) }
variable "candidates" { type = list(string) }
variable "pool" { type = list(string) }
variable "standing" { type = list(string) }
variable "commit" { type = number }
variable "volume_commit" { type = number }
variable "port_commit" { type = number }
variable "node_volumes" { type = bool }

locals {
  all      = toset(concat(var.static, var.candidates))
  wanted   = toset([for name in local.all : name if contains(var.static, name) || contains(var.pool, name)])
  to_build = setunion(local.wanted, var.standing)
  scratch  = { for name in setsubtract(local.to_build, var.static) : "${name}-scratch" => name if var.node_volumes }
}

resource "terraform_data" "ports" {
  for_each = local.all
  input    = each.key == var.static[0] ? var.port_commit : 0
}

resource "terraform_data" "volumes" {
  for_each         = setunion(["home"], keys(local.scratch))
  triggers_replace = each.key == "home" ? var.volume_commit : 0
}

resource "terraform_data" "instances" {
  for_each         = local.to_build
  triggers_replace = contains(var.static, each.key) ? var.commit : 0
  depends_on       = [terraform_data.ports, terraform_data.volumes]

  provisioner "local-exec" {
    command = "while [ -e errors/create-${each.key}.hangs ]; do sleep 0.05; done; ! cat errors/create-${each.key} 2>/dev/null"
  }

  provisioner "local-exec" {
    when    = destroy
    command = "! cat errors/destroy-${each.key} 2>/dev/null"
  }
}

resource "terraform_data" "attachments" {
  for_each   = local.scratch
  depends_on = [terraform_data.instances]
}

module "provision" {
  source       = "./provision"
  puppetserver = var.static[0]
  inventory    = join(",", local.wanted)
  depends_on   = [terraform_data.instances]
}
