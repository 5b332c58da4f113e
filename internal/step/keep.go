package step

// keeping lasts until a kept VM is in the pool again. Out of it, the next run with
// no targets would destroy the VM.
type keeping struct{ plain }

func (*keeping) vm() VM { return VM{Old: true} }

func (*keeping) need(n *Node) Need {
	exists, _ := n.keptVMExists()
	return Need{InPool: exists}
}

func (*keeping) act(n *Node) {
	inPool, poolKnown := n.InPool()
	exists, known := n.keptVMExists()
	if exists {
		n.parts.Orders.NoteKeptVM(n.Name)
		n.InSync = false // until the pool is seen to have it
	}
	if poolKnown && known && (inPool || !exists) {
		n.enter(Release, nil)
	}
}

// keptVMExists takes a VM that was being built to exist: the list may not show it until its run has ended.
func (n *Node) keptVMExists() (exists, known bool) {
	if n.NeverRegistered || n.parts.Runs.Builds(n.Name) {
		return true, true
	}
	return n.HasVM()
}
