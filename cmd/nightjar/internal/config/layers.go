package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/viper"
)

// plainSetting is a setting of config.yaml that a variable, and for some a flag, can override.
type plainSetting struct {
	key      string
	variable string
	flag     string // empty if it has none
	field    *string
}

func plainSettings(f *File) []plainSetting {
	return []plainSetting{
		{"model.default", "NIGHTJAR_MODEL_DEFAULT", "", &f.Model.Default},
		{"timezone", "NIGHTJAR_TIMEZONE", "", &f.Timezone},
		{"server.listen", "NIGHTJAR_SERVER_LISTEN", "listen", &f.Server.Listen},
		{"database.url", "NIGHTJAR_DATABASE_URL", "", &f.Database.URL},
		{"database.node", "NIGHTJAR_DATABASE_NODE", "node", &f.Database.Node},
	}
}

// readLayers has viper read config.yaml and lay over it, in rising order, the stored
// variables, the process's own and the flags. decode turns the file's text into a File.
func readLayers(start Start, stored map[string]string, decode func(text []byte) (File, error)) (File, error) {
	decoder := &strictDecoder{decode: decode}
	v := viper.NewWithOptions(viper.WithDecoderRegistry(decoder))
	if err := readFile(v, start.Home); err != nil {
		return File{}, err
	}

	// Binding fails only for an empty key or a nil flag, and merging never does.
	for _, setting := range plainSettings(&decoder.file) {
		// Viper sees only the process's environment, so .env is merged into the file's layer.
		if value := stored[setting.variable]; value != "" {
			_ = v.MergeConfigMap(map[string]any{setting.key: value})
		}
		_ = v.BindEnv(setting.key, setting.variable)
		if flag := start.overridingFlag(setting.flag); flag != nil {
			_ = v.BindPFlag(setting.key, flag)
		}

		*setting.field = v.GetString(setting.key)
	}
	return decoder.file, nil
}

// readFile has v read the home's config.yaml. A missing one reads as empty.
func readFile(v *viper.Viper, home string) error {
	v.SetConfigFile(filepath.Join(home, Name))
	err := v.ReadInConfig()

	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(home, "config.yml")); err == nil {
			return fmt.Errorf("%s: config.yml is not read; rename it to %s", home, Name)
		}
		err = v.ReadConfig(strings.NewReader(""))
	}

	if parseErr, ok := errors.AsType[viper.ConfigParseError](err); ok {
		return parseErr.Unwrap() // it starts with the file and the line
	}
	if err != nil {
		return unreadable(err)
	}
	return nil
}

func unreadable(err error) error {
	return fmt.Errorf("%w; run as the home's owner, or let this user read it", err)
}

// strictDecoder takes the place of viper's own YAML decoder, which has no line
// numbers, lower-cases keys, splits gpt-4.1 at the dot and reads "yes" as false.
// It gives viper the plain settings alone, and keeps the rest in file.
type strictDecoder struct {
	decode func(text []byte) (File, error)
	file   File
}

// Decoder implements viper.DecoderRegistry.
func (d *strictDecoder) Decoder(string) (viper.Decoder, error) {
	return d, nil
}

// Decode implements viper.Decoder.
func (d *strictDecoder) Decode(text []byte, values map[string]any) error {
	file, err := d.decode(text)
	if err != nil {
		return err
	}

	d.file = file
	for _, setting := range plainSettings(&file) {
		values[setting.key] = *setting.field
	}
	return nil
}
