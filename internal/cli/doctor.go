package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slurm-tfe/slurm-tfe/internal/config"
	"github.com/slurm-tfe/slurm-tfe/internal/diagnose"
	"github.com/slurm-tfe/slurm-tfe/internal/doctor"
	"github.com/slurm-tfe/slurm-tfe/internal/text"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check everything that scaling depends on",
		Long: `Check the settings, the token, the workspace, slurm.conf, the Slurm user's files
and their disks. It shows what needs action, and changes nothing. With --verbose
it shows every check, and where each setting came from.

It exits 1 if something stops scaling or breaks the workspace. Warnings, advice
and checks that could not be made do not change the exit code.

With --notify it also sends a test to notify_email and notify_url, and exits 1 if
that fails.`,
		Args: cobra.NoArgs,
	}
	asJSON, verbose := jsonFlag(cmd), cmd.Flags().Bool("verbose", false, "show every check, and the settings")
	sendTest := cmd.Flags().Bool("notify", false, "send a test notification")
	cmd.RunE = a.withCluster(func(c *diagnose.Cluster, _ *session, cmd *cobra.Command, _ []string) error {
		checkup := doctor.Examine(cmd.Context(), c)
		if *sendTest {
			checkup.TestNotifications(cmd.Context(), c.Config)
		}
		if !*asJSON {
			printCheckup(a.out, checkup, *verbose)
		} else if err := printJSON(a.out, checkup); err != nil {
			return err
		}
		if !checkup.Healthy {
			return errReported
		}
		return nil
	})
	return cmd
}

var levelColours = map[diagnose.Level]colour{
	diagnose.OK: green, diagnose.Warn: yellow, diagnose.Fail: red, diagnose.Unknown: faint, diagnose.Advice: plain,
}

func printCheckup(out *screen, checkup doctor.Checkup, verbose bool) {
	out.say("%s", verdictOn(checkup))
	label := func(level diagnose.Level) string { return pad(out.paint(levelColours[level], string(level)), 8) }
	said, named, others := told{}, told{}, map[diagnose.Level][]string{}
	for _, f := range worstFirst(checkup.Findings) {
		check := strings.ReplaceAll(string(f.Code), "_", " ")
		fresh := named.news(check)
		if f.Told && !verbose {
			continue
		}
		wasAskedFor := f.Code == doctor.NotifyTest
		if !verbose && !wasAskedFor && f.Level != diagnose.Fail && f.Level != diagnose.Warn {
			others[f.Level] = append(others[f.Level], fresh...)
			continue
		}
		if f.NamesNodes {
			f.Nodes = nil
		}
		printFinding(out, label(f.Level)+pad(check+" ", 14), 22, said.trim(f))
	}
	if verbose {
		out.println("")
		printSettings(out, checkup.Settings)
		return
	}
	for _, level := range []diagnose.Level{diagnose.Advice, diagnose.Unknown, diagnose.OK} {
		if checks := others[level]; len(checks) > 0 {
			out.wrap(label(level), 8, strings.Join(checks, ", "))
		}
	}
	out.say("Add --verbose to see each of these, and the settings.")
}

func verdictOn(checkup doctor.Checkup) string {
	count := map[diagnose.Level]int{}
	for _, f := range checkup.Findings {
		if !f.Told {
			count[f.Level]++
		}
	}
	failures, warnings := text.Count(count[diagnose.Fail], "failure"), text.Count(count[diagnose.Warn], "warning")
	var verdict string
	switch {
	case count[diagnose.Fail] > 0 && count[diagnose.Warn] > 0:
		verdict = fmt.Sprintf("Found %s and %s.", failures, warnings)
	case count[diagnose.Fail] > 0:
		verdict = fmt.Sprintf("Found %s.", failures)
	case count[diagnose.Warn] > 0:
		verdict = fmt.Sprintf("Found no failure, but %s.", warnings)
	default:
		verdict = "Found no problem."
	}
	if unknown := count[diagnose.Unknown]; unknown > 0 {
		verdict += fmt.Sprintf(" %s could not be made.", text.Count(unknown, "check"))
	}
	return verdict
}

func printSettings(out *screen, settings []config.Shown) {
	var rows []row
	var defaults []string
	for _, s := range settings {
		if s.Origin == config.Default {
			defaults = append(defaults, fmt.Sprintf("%s=%s", s.Key, s.Value))
		} else {
			rows = append(rows, row{plain, []string{string(s.Key), fmt.Sprintf("%s (%s)", s.Value, s.Origin)}})
		}
	}
	out.table(append(rows, row{plain, []string{"by default", strings.Join(defaults, " ")}}))
}
