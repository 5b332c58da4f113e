# @summary Writes a value as YAML on one line, with every scalar in quotes.
# @api private
function slurm_tfe::yaml(Data $value) >> String {
  case $value {
    Array: {
      $items = $value.map |$item| { slurm_tfe::yaml($item) }
      "[${items.join(', ')}]"
    }
    Hash: {
      $pairs = $value.map |$key, $item| { "${slurm_tfe::yaml($key)}: ${slurm_tfe::yaml($item)}" }
      "{${pairs.join(', ')}}"
    }
    default: {
      "'${String($value, '%s').regsubst("'", "''", 'G')}'"
    }
  }
}
