package org.pgtandem.cli.demo;

import java.sql.SQLException;
import java.time.Duration;
import org.pgtandem.cli.terminal.Units;
import org.pgtandem.model.Status;

final class RestartScene implements Scene {
    @Override
    public String title() {
        return "The run stops, and the shop does not";
    }

    @Override
    public void play(Stage stage) throws SQLException, InterruptedException {
        stage.stopRun();
        long missed = stage.load().letRun(Duration.ofSeconds(3));
        Status status = stage.subscription().status();
        stage.print(status.state() + ": the source has committed " + Units.count(missed, "transaction") + " since.");
        status.retainedWalBytes().ifPresent(bytes -> stage.print("It holds " + Units.bytes(bytes) + " of WAL for us."));
        stage.startRun();
        stage.print("Started again, the run resumes where it stopped and catches up in " + stage.catchUp() + ".");
    }
}
