package org.pgtandem.kafka.testing;

import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;

/** Runs a main class until standard input ends, as it does when the test's JVM dies in any way. It needs only the JDK. */
public final class ChildMain {
    private ChildMain() {}

    /** Arguments: the main class, and then its own. */
    public static void main(String[] arguments) throws ReflectiveOperationException {
        Thread inputWatcher = new Thread(ChildMain::haltAtEndOfInput, "tether");
        inputWatcher.setDaemon(true);
        inputWatcher.start();
        Class.forName(arguments[0]).getMethod("main", String[].class).invoke(null, (Object)
                Arrays.copyOfRange(arguments, 1, arguments.length));
    }

    private static void haltAtEndOfInput() {
        try {
            System.in.transferTo(OutputStream.nullOutputStream());
        } catch (IOException closed) {
            System.err.println(closed);
        }
        Runtime.getRuntime().halt(1);
    }
}
