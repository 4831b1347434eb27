package org.pgtandem.output;

import java.util.ArrayList;
import java.util.List;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import org.pgtandem.model.PgtandemException;

/** Finds output plugins by name, through {@link ServiceLoader}. */
public final class Plugins {
    private Plugins() {}

    /** Returns a new instance of the built-in format, or of the plugin on the class path, that has this name. */
    public static OutputPlugin named(String name) {
        return named(name, Plugins.class.getClassLoader());
    }

    /**
     * Returns a new instance of the named plugin from a class loader. The call is refused unless exactly one plugin has
     * that name.
     */
    public static OutputPlugin named(String name, ClassLoader loader) {
        List<OutputPlugin> all = loadAll(loader);
        List<OutputPlugin> found = all.stream()
                .filter(plugin -> plugin.name().equalsIgnoreCase(name))
                .toList();
        if (found.isEmpty()) {
            throw PgtandemException.refused(
                    "there is no format named \"" + name + "\"",
                    "There are: "
                            + String.join(
                                    ", ",
                                    all.stream()
                                            .map(OutputPlugin::name)
                                            .sorted()
                                            .toList()) + ".",
                    "A plugin of your own must be on --plugin-path, and listed in META-INF/services/"
                            + OutputPlugin.class.getName() + ".");
        }
        if (found.size() > 1) {
            throw PgtandemException.refused(
                    "several plugins are named \"" + name + "\"",
                    "They are "
                            + found.stream()
                                    .map(plugin -> plugin.getClass().getName())
                                    .toList() + ".",
                    "Rename one, or take it off the path.");
        }
        return found.get(0);
    }

    private static List<OutputPlugin> loadAll(ClassLoader loader) {
        List<OutputPlugin> all = new ArrayList<>();
        try {
            ServiceLoader.load(OutputPlugin.class, loader).forEach(all::add);
        } catch (ServiceConfigurationError | LinkageError failure) {
            throw PgtandemException.refused(
                    "could not load a plugin",
                    failure.toString(),
                    "It must be a public class for Java 17, with a public constructor that takes nothing.");
        }
        return all;
    }
}
