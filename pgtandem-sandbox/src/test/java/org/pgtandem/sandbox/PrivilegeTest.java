package org.pgtandem.sandbox;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.api.Test;

class PrivilegeTest {
    private static final List<String> COMMANDS = List.of("apt-get update", "apt-get install locales");

    @Test
    void sudoIsAddedOnlyOnRequest() {
        assertThat(Privilege.SUFFICIENT.elevate("install locales", COMMANDS)).isEqualTo(COMMANDS);
        assertThat(Privilege.SUDO.elevate("install locales", COMMANDS))
                .containsExactly("sudo apt-get update", "sudo apt-get install locales");
    }

    @Test
    void withoutPrivilegeTheUserIsToldWhatToRun() {
        assertThatThrownBy(() -> Privilege.NONE.elevate("install locales", COMMANDS))
                .isInstanceOf(SandboxException.class)
                .hasMessageContaining("PGTANDEM_SUDO=true")
                .hasMessageEndingWith("sudo apt-get update && sudo apt-get install locales");
    }
}
