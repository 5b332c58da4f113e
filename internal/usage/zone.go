package usage

import (
	"os"
	"time"
)

// Zone returns the controller's time zone, whatever the caller's TZ says, so that a month is the same for everyone.
func Zone() *time.Location {
	data, _ := os.ReadFile("/etc/localtime")
	if zone, err := time.LoadLocationFromTZData("Local", data); err == nil {
		return zone
	}
	return time.UTC // as the C library does
}
