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
	fields := c.fields()
	for _, key := range Keys() {
		if c.Origins[key] != "" {
			shown = append(shown, Shown{Key: key, Value: format(fields[key]), Origin: c.Origins[key]})
		}
	}
	return shown
}

func format(value reflect.Value) string {
	if value.Kind() != reflect.Slice {
		return fmt.Sprint(value.Interface())
	}
	var items []string
	for _, item := range value.Seq2() {
		items = append(items, format(item))
	}
	if value.Type().Elem().Kind() == reflect.Struct { // each is several words
		return strings.Join(items, "; ")
	}
	return strings.Join(items, " ")
}
