package acceptance

import (
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
)

func TestAnOrderFollowsARealReservation(t *testing.T) {
	c := start(t, lab.Options{
		Conf: []string{"SuspendTime=10"}, Settings: settings{"warm": "[{reservation: 'class*'}]"},
	})
	reserve := "scontrol create reservation users=root duration=60 "
	c.run(reserve + "reservationname=class1 nodes=node1 starttime=now").exits(0)
	c.run(reserve + "reservationname=class2 nodes=node2 starttime=now+2days").exits(0)
	c.run(reserve + "reservationname=exam nodes=node3 starttime=now").exits(0)
	c.run(reserve + "reservationname=class-repair nodes=node3 starttime=now flags=maint").exits(0)
	c.run("slurm-tfe reconcile").exits(0)
	c.awaitNode("node1", `^idle\+cloud\+reserved\|`)
	c.awaitLog(`(?s)(restart its idle clock.*){3}`) // so SuspendTime has passed
	c.wantRuns(1)
	c.run("slurm-tfe status").exits(0, `warm node1 until.*reservation class1`, `warm node2 from`).lacks("exam")

	c.run("scontrol update reservationname=class1 nodes=node4").exits(0)
	c.awaitVMs("node4")
	c.run("scontrol update reservationname=class2 starttime=now").exits(0)
	c.run("scontrol delete reservationname=class1").exits(0)
	c.awaitVMs("node2")
}

func TestAnOrderFollowsAReservationThatRepeats(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"warm": "[{reservation: class}]"}})
	c.run("scontrol create reservation users=root reservationname=class nodes=node1 flags=daily starttime=now",
		"endtime=now+30").exits(0)
	c.run("slurm-tfe reconcile").exits(0)
	c.awaitLog(`ordered: warm node1 until`)
	c.awaitText("status", `warm node1 from .*\(in 2[345] hours\)`, func() string {
		return c.run("slurm-tfe status").all
	})
	c.settled()
}

func TestOneClassIsCancelledAndOneOnHolidayStaysInStatus(t *testing.T) {
	day := func(n int) time.Time { return time.Now().AddDate(0, 0, n) }
	holiday := day(1).Format(time.DateOnly) + ".." + day(3).Format(time.DateOnly)
	c := start(t, lab.Options{
		Settings: settings{"warm": "[{reservation: class}, {reservation: lab, except: ['" + holiday + "']}]"},
	})
	reserve := "scontrol create reservation users=root duration=60 flags=weekly "
	c.run(reserve + "reservationname=class nodes=node[1-2] starttime=now").exits(0)
	c.run(reserve + "reservationname=lab nodes=node3 starttime=now+2days").exits(0)
	c.run("slurm-tfe reconcile").exits(0)
	c.awaitVMs("node1", "node2")

	c.run("slurm-tfe warm --cancel node1 --dry-run").exits(0, "would print: The standing order for node1 skips")
	returns := `It returns for node1 at \w+ \d+ \d\d:\d\d`
	c.run("slurm-tfe warm --cancel node1").exits(0, "skips its period from", returns).lacks("has ended")
	c.run("slurm-tfe warm --cancel node1").exits(0, "skips a period already", returns)
	c.awaitVMs("node2")
	c.run("slurm-tfe status").exits(0, `warm node2 until`, `warm node1 from .*in 7 days`, `warm node3 from .*in 9 days`)
	c.run("slurm-tfe history").exits(0, "has cancelled one period: warm node1")
}

func TestAWarmOrderTakesAPartitionAndADayOfTheWeek(t *testing.T) {
	c := start(t, lab.Options{Static: "static1"})
	c.run("slurm-tfe warm --partition nope --for 1h").exits(2, `no partition "nope"`, "give one of: all")
	c.run("slurm-tfe warm --dry-run --partition all --for 1h --at", "Tue 09:00").exits(0, `node\[1-4\]`).
		lacks("static1")
	c.run("slurm-tfe pause --for 999999h").exits(0, "cut to 100 years", ` 21\d\d`)
}

func TestAMistakeInPricesDoesNotStopScaling(t *testing.T) {
	c := start(t, lab.Options{Settings: settings{"prices": "{node1: 19c}"}})
	c.bringUp("node1")
	matches(t, "status", c.run("slurm-tfe status").all, `slurm-tfe.yaml:\d+: the price of "node1"`)
	matches(t, "doctor", c.run("slurm-tfe doctor").all, `slurm-tfe.yaml:\d+: the price of "node1"`)
	c.must(c.Configure(settings{"keep": "'node[1-'"}))
	c.run("slurm-tfe-suspend node1").exits(2, "keep")
}
