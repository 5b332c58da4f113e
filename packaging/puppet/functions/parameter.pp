# @summary Returns a parameter of the class slurm_tfe, or its value in hiera on a host that lacks that class.
# @api private
function slurm_tfe::parameter(String $name, Any $default = undef) >> Any {
  if defined('$slurm_tfe::ensure') {
    getvar("slurm_tfe::${name}")
  } else {
    lookup("slurm_tfe::${name}", undef, undef, $default)
  }
}
