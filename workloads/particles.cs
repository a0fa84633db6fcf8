// An array of small objects that are replaced again and again.
// args: 1
// output: 99979956

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

class Particle(int at, int speed)
{
    public int At => at;
    public int Speed => speed;
}

static class Work
{
    public static long Run(int scale)
    {
        var particles = new Particle[5000];
        for (int i = 0; i < particles.Length; i++) particles[i] = new Particle(i, i % 7 - 3);
        long total = 0;
        for (int round = 0; round < 8 * scale; round++)
            for (int i = 0; i < particles.Length; i++)
            {
                int at = particles[i].At + particles[i].Speed, speed = at % 64 == 0 ? -particles[i].Speed : particles[i].Speed;
                particles[i] = new Particle(at, speed);
                total += at;
            }
        return total;
    }
}
