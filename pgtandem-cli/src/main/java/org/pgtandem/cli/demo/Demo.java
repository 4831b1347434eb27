package org.pgtandem.cli.demo;

import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.pgtandem.cli.terminal.Log;
import org.pgtandem.cli.terminal.Screen;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;
import org.pgtandem.sandbox.Shell;
import org.slf4j.event.Level;

/** Runs the demo: starts two temporary servers, plays the scenes in order, and compares the two databases. */
public final class Demo {
    private static final List<Scene> SCENES = List.of(
            new OpeningScene(),
            new CopyScene(),
            new StreamScene(),
            new RestartScene(),
            new ResyncScene(),
            new MigrationScene(),
            new VerifyScene(),
            new CutoverScene(),
            new ClosingScene());

    private Demo() {}

    /** Returns whether both sides ended up equal. */
    public static boolean play(boolean keep) throws SQLException, InterruptedException {
        if (!Log.isVerbose()) {
            Log.setLevel(Level.WARN);
        }
        // On Ctrl-C, the servers are removed while the load and the run still use them. Hide the resulting errors.
        Runtime.getRuntime().addShutdownHook(new Thread(Screen.STDERR::mute));
        Postgres postgres = Postgres.any();
        Screen.STDOUT.println("Starting two throwaway servers of " + postgres + ".");
        try (Server source = Server.start(postgres, Map.of());
                Server target = Server.start(postgres, Map.of())) {
            boolean equal = playScenes(source, target);
            if (keep) {
                keep(source, target);
            }
            return equal;
        }
    }

    private static boolean playScenes(Server source, Server target) throws SQLException, InterruptedException {
        try (Stage stage = new Stage(Shop.createOn(source), Shop.createOn(target))) {
            for (int index = 0; index < SCENES.size(); index++) {
                Screen.STDOUT.println(
                        "\n" + (index + 1) + ". " + SCENES.get(index).title());
                SCENES.get(index).play(stage);
            }
            Comparison comparison = Comparison.of(stage.source(), stage.target());
            Screen.STDOUT.println("\n" + comparison.text());
            return comparison.isEqual();
        }
    }

    private static void keep(Server source, Server target) {
        source.keep();
        target.keep();
        String from = source.uri(Shop.DATABASE);
        String to = target.uri(Shop.DATABASE);
        String psql = source.postgres().bin().resolve("psql").toString();
        String bin = source.postgres().bin().toString();
        String launcher = System.getProperty("pgtandem.launcher", "pgtandem"); // as the user called it
        printCommands(
                "The servers are still up. Connect to the fenced source, or to the target, which takes the writes:",
                Shell.line(List.of(psql, from)),
                Shell.line(List.of(psql, to)));
        printCommands(
                "Resume the reverse subscription:",
                Shell.line(List.of(launcher, "run", "--source", from, "--target", to, "--pg-bin", bin)));
        printCommands("Stop and remove them:", source.removalCommand(), target.removalCommand());
    }

    private static void printCommands(String purpose, String... commands) {
        Screen.STDOUT.println("\n" + purpose + "\n  " + String.join("\n  ", commands));
    }
}
