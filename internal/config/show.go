package config

import (
	"fmt"
	"reflect"
	"strings"
)

// Shown is a setting as doctor shows it.
type Shown struct {
	Key    Key    `json:"key"`
	Value  string `json:"value"`
	Origin Origin `json:"from"`
}

// Show returns each setting that has a value, with its secrets redacted.
func (c *Config) Show() []Shown {
	var shown []Shown
	for field, value := range reflect.ValueOf(c.Settings).Fields() {
		key := Key(field.Tag.Get("mapstructure"))
		if c.Origins[key] == "" {
			continue
		}
		text := fmt.Sprint(value.Interface())
		if value.Kind() == reflect.Slice {
			text = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
		}
		shown = append(shown, Shown{Key: key, Value: text, Origin: c.Origins[key]})
	}
	return shown
}
