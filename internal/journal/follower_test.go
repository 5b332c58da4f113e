package journal

import (
	"os"
	"testing"
	"time"
)

func TestTheFollowerShowsItsStateWithoutWritingAFile(t *testing.T) {
	s := NewStore(t.TempDir())
	pipe := must(s.Listen())
	defer pipe.Close()
	before := must(os.Stat(s.pipePath())).ModTime()
	want := func(resting, frozen bool) {
		t.Helper()
		got, _ := s.Follower()
		if got != (Follower{os.Getpid(), resting, frozen}) || s.Followed() == resting {
			t.Errorf("got %+v, want resting: %t, frozen: %t", got, resting, frozen)
		}
	}
	want(false, false)
	pipe.SetDeadline(-longestTurn - time.Minute)
	want(false, true)
	wake := pipe.Rest()
	want(true, true)
	pipe.SetDeadline(time.Hour)
	want(true, false)
	wake()
	want(false, false)
	if files := must(os.ReadDir(s.dir)); len(files) != 2 || !must(os.Stat(s.pipePath())).ModTime().Equal(before) {
		t.Errorf("it has written one of %v", files)
	}
}

func TestOneFollowerHasTheLockAtATime(t *testing.T) {
	s := NewStore(t.TempDir())
	lock := must(s.TryFollowerLock())
	if must(s.TryFollowerLock()) != nil {
		t.Error("two have the lock")
	}
	lock.Unlock()
	must(s.TryFollowerLock()).Unlock()
}
