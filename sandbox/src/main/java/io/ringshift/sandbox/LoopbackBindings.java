package io.ringshift.sandbox;

import com.github.dockerjava.api.command.CreateContainerCmd;
import com.github.dockerjava.api.model.HostConfig;
import com.github.dockerjava.api.model.Ports.Binding;
import java.util.Arrays;
import org.testcontainers.core.CreateContainerCmdModifier;

/**
 * Publishes containers' ports on loopback alone. Testcontainers loads this as a service, which is the only way to reach
 * the clean-up container that it starts by itself.
 */
public final class LoopbackBindings implements CreateContainerCmdModifier {
    @Override
    public CreateContainerCmd modify(CreateContainerCmd command) {
        if (command.getHostConfig() != null) {
            restrict(command.getHostConfig());
        }
        return command;
    }

    static void restrict(HostConfig config) {
        if (config.getPortBindings() != null) {
            config.getPortBindings()
                    .getBindings()
                    .replaceAll((port, bindings) -> Arrays.stream(bindings)
                            .map(binding -> new Binding(PortAllocator.LOOPBACK, binding.getHostPortSpec()))
                            .toArray(Binding[]::new));
        }
    }
}
