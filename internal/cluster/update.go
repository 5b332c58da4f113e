package cluster

// Update is a value of state= in scontrol update.
type Update string

// The updates that we make.
const (
	SetUndrain        Update = "undrain"
	SetIdle           Update = "idle"
	SetResume         Update = "resume"
	SetDrain          Update = "drain"
	SetPowerDownForce Update = "power_down_force"
	SetDown           Update = "down"
	SetPowerDown      Update = "power_down"
	SetPowerUp        Update = "power_up"
)

// Updates lists them in the order in which a turn makes them: a kind is drained
// before a job is requeued, and a node is in service before it is powered up.
var Updates = []Update{SetUndrain, SetIdle, SetResume, SetDrain, SetPowerDownForce, SetDown, SetPowerDown, SetPowerUp}

// Closes reports whether the update keeps jobs off a node. Those that do take a reason.
func (u Update) Closes() bool { return u == SetDrain || u == SetDown || u == SetPowerDownForce }

// Opens reports whether the update lifts a drain.
func (u Update) Opens() bool { return u == SetUndrain || u == SetIdle || u == SetResume }

// MayLeadToHook reports whether Slurm may power the node up or down because of the update.
func (u Update) MayLeadToHook() bool { return u != SetDrain && u != SetDown }
