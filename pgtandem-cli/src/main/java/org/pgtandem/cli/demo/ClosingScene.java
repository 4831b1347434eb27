package org.pgtandem.cli.demo;

import java.sql.SQLException;
import org.pgtandem.cli.terminal.Units;

final class ClosingScene implements Scene {
    @Override
    public String title() {
        return "Closing time: are both sides equal?";
    }

    @Override
    public void play(Stage stage) throws SQLException, InterruptedException {
        stage.load().stop();
        stage.catchUp();
        stage.print("The customers leave, after " + Units.count(stage.load().commits(), "transaction") + ".");
        stage.print("Each server now counts and checksums its own rows.");
    }
}
