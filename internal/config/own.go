package config

import (
	"reflect"
	"slices"
)

// This file tells a command's own settings from those that it has from the files.

// Compare notes how the settings differ from those of the files alone, and reports whether they do.
func (c *Config) Compare(files *Config) (differ bool) {
	c.OwnWorkspace = c.Place() != files.Place() && files.Workspace != "" || c.Place().Route != files.Place().Route
	c.FromFiles = sameKeys(c, files)
	return !reflect.DeepEqual(c.Settings, files.Settings)
}

// Follow returns the settings after the files have changed. Those that came from the files change with them.
func (c *Config) Follow(old, now *Config) *Config {
	next := *c
	next.Slurm = now.Slurm
	unchanged, to, from := sameKeys(old, now), next.fields(), now.fields()
	for key, field := range to {
		if slices.Contains(c.FromFiles, key) && !slices.Contains(unchanged, key) {
			field.Set(from[key])
		}
	}
	return &next
}

// sameKeys returns the settings that have the same value in both.
func sameKeys(a, b *Config) []Key {
	inA, inB := a.fields(), b.fields()
	return slices.DeleteFunc(Keys(), func(key Key) bool {
		return !reflect.DeepEqual(inA[key].Interface(), inB[key].Interface())
	})
}

// fields returns the field of each setting.
func (s *Settings) fields() map[Key]reflect.Value {
	fields := map[Key]reflect.Value{}
	for field, value := range reflect.ValueOf(s).Elem().Fields() {
		fields[Key(field.Tag.Get("mapstructure"))] = value
	}
	return fields
}
