package layout

import (
	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider"
)

// kernelPattern matches the names that MAAS takes for a kernel's. Given any other, it deploys its default in silence.
var kernelPattern = lazy.Regexp(`^(ga|hwe)-[a-z0-9][a-z0-9.-]{0,60}$`)

func (e *expansion) checkDeployOptions(s provider.Settings) {
	nowhere := document.Position{}
	if s.Kernel != "" && !kernelPattern().MatchString(s.Kernel) {
		e.mistakes.Add(nowhere, "%q is not a MAAS kernel: write it like ga-24.04 or hwe-22.04", s.Kernel)
	}
	if s.DeployTimeout < 0 || s.DeployTimeout > provider.MaxDeployTimeout {
		e.mistakes.Add(nowhere, "deploy-timeout must be from 1s to %s, or 0 for the default", provider.MaxDeployTimeout)
	}
	if (s.Kernel != "" || s.Ephemeral || s.HardwareSync) && s.Deployer != provider.DeployerBerth {
		e.mistakes.Add(nowhere, "Juju would ignore the settings kernel, ephemeral and hardware-sync: "+
			"give --deployer berth, or clear them with --kernel= --ephemeral=false --hardware-sync=false")
	}
}
